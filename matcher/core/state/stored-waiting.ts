/**
 * A source's waiting events in the checkpoint: a pack for each chunk of the reorder buffer, under a number of its own.
 * A chunk that has neither gained nor lost an event is not written again, so a long wait costs nothing.
 */
import { decodeEntry } from '../../../shared/shard-log/entry.ts';
import type { SubjectKey } from '../../../shared/subject.ts';
import { Event } from '../events/event.ts';
import type { EventChunk } from '../events/event-chunk.ts';
import { PackReader, PackWriter } from '../events/pack.ts';
import type { ReorderBuffer } from '../events/reorder-buffer.ts';
import type { Steps } from './steps.ts';
import type { GetState, PutState } from './store.ts';

export class StoredWaiting {
  private readonly buffer: ReorderBuffer;
  private readonly prefix: string;
  private readonly sourceSerial: number;
  private readonly event = new Event();
  /** Of the stored packs, in the buffer's order. */
  private numbers: readonly number[] = [];

  constructor(buffer: ReorderBuffer, prefix: string, sourceSerial: number) {
    this.buffer = buffer;
    this.prefix = prefix;
    this.sourceSerial = sourceSerial;
  }

  /** The events fill new chunks, so the next checkpoint writes them all. */
  restore(numbers: readonly number[], get: GetState): void {
    this.numbers = numbers;
    for (const key of this.keys()) {
      const entry = decodeEntry(get(key) ?? Buffer.alloc(0));
      if (entry.type !== 'pack') throw new Error('a checkpoint holds a damaged reorder buffer');
      for (const pack = new PackReader(entry.body); pack.next(); ) this.buffer.add(pack.event);
    }
  }

  /** Puts the chunks that have changed since the last call, or some of them, and returns the numbers of the packs. */
  *checkpoint(put: PutState, isWanted = (_: EventChunk): boolean => true): Steps<readonly number[]> {
    const { chunks } = this.buffer;
    const pack = this.newPack();
    const taken = new Set(chunks.map(({ storedAs }) => storedAs));
    const numbers: number[] = [];
    let next = 0;
    for (const chunk of chunks) {
      if (chunk.storedAs === undefined) {
        if (!isWanted(chunk)) continue;
        // The lowest free number, so that the changelog sees the same few keys and can compact them.
        while (taken.has(next)) next++;
        chunk.storedAs = next++;
        taken.add(chunk.storedAs);
        this.fill(pack, chunk, () => true);
        put(this.key(chunk.storedAs), pack.seal());
        yield;
      }
      numbers.push(chunk.storedAs);
    }
    for (const number of this.numbers) if (!taken.has(number)) put(this.key(number), null);
    this.numbers = numbers;
    return numbers;
  }

  *bequeath(isHeirs: (subject: SubjectKey) => boolean, put: PutState): Steps<readonly number[]> {
    const pack = this.newPack();
    let count = 0;
    for (const chunk of this.buffer.chunks) {
      this.fill(pack, chunk, isHeirs);
      if (pack.eventCount > 0) put(this.key(count++), pack.seal());
      yield;
    }
    return [...Array(count).keys()];
  }

  keys(): string[] {
    return this.numbers.map((number) => this.key(number));
  }

  private newPack(): PackWriter {
    return new PackWriter({ sourceSerial: this.sourceSerial, configNumber: 0 });
  }

  private fill(pack: PackWriter, chunk: EventChunk, isWanted: (subject: SubjectKey) => boolean): void {
    chunk.forEachWaiting(this.event, (event) => {
      if (isWanted(event.subject)) pack.add(event, event.lane, 0);
    });
  }

  private key(number: number): string {
    return `${this.prefix}/${number}`;
  }
}
