import type { DecodedEvent } from '../../shared/sources/event.ts';
import { shardOf } from '../../shared/subject.ts';
import type { Lane } from '../core/events/event.ts';
import { type PackHeader, PackWriter } from '../core/events/pack.ts';

const MAX_PACK_EVENTS = 1000;
const MAX_PACK_BYTES = 256 * 1024;

/** Sorts one source's events into packs by shard. It never trusts the producer's partitioning. */
export class Packer {
  /** Of the packs that are full. */
  sealedBytes = 0;
  private readonly writers: PackWriter[];
  private readonly sealed: Buffer[][];
  private readonly fullShards = new Set<number>();

  constructor(header: PackHeader, shardCount: number) {
    this.writers = Array.from({ length: shardCount }, () => new PackWriter(header));
    this.sealed = this.writers.map(() => []);
  }

  add(event: DecodedEvent, lane: Lane, offset: number): void {
    const shard = shardOf(event.subject, this.writers.length);
    const writer = this.writers[shard];
    writer.add(event, lane, offset);
    if (writer.eventCount >= MAX_PACK_EVENTS || writer.byteLength >= MAX_PACK_BYTES)
      this.fullShards.add(shard);
  }

  /** Packs end only between records: a shard tells repeats by offset, so it must get a record whole. */
  endRecord(): void {
    if (this.fullShards.size === 0) return;
    for (const shard of this.fullShards) this.seal(shard);
    this.fullShards.clear();
  }

  /** Every event added so far, as each shard's log entries. */
  take(): Buffer[][] {
    this.writers.forEach((writer, shard) => {
      if (writer.eventCount > 0) this.seal(shard);
    });
    this.sealedBytes = 0;
    return this.sealed.map((packs) => packs.splice(0));
  }

  private seal(shard: number): void {
    const pack = this.writers[shard].seal();
    this.sealed[shard].push(pack);
    this.sealedBytes += pack.length;
  }
}
