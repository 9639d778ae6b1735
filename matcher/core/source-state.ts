/**
 * All that a checkpoint keeps of one source in one shard, under three sorts of key:
 *
 *     source/SERIAL             clock, counts, repeat marks and announcements, as JSON
 *     source/SERIAL/waiting/N   the reorder buffer, as packs
 *     source/SERIAL/block/N     the subjects of one block
 */

import { decodeEntry } from '../../shared/shard-log/entry.ts';
import type { FeedSigns } from '../../shared/status/feed-signs.ts';
import type { SourceCounts } from '../../shared/status/status-record.ts';
import type { SubjectKey } from '../../shared/subject.ts';
import { PackReader, PackWriter } from './events/pack.ts';
import { ReorderBuffer } from './events/reorder-buffer.ts';
import { type RepeatMark, RepeatMarks } from './events/repeat-marks.ts';
import { type Moment, Presence } from './presence.ts';
import type { Steps } from './state/steps.ts';
import { Subjects } from './state/subjects.ts';

/** Stores one piece of a checkpoint. Null deletes it. */
export type PutState = (key: string, value: Buffer | null) => void;
export type GetState = (key: string) => Buffer | undefined;

const MAX_WAITING_PACK_BYTES = 256 * 1024;

const noCounts = (): SourceCounts => ({ events: 0, late: 0, stale: 0, unplaced: 0 });

interface Head {
  clockMs: number;
  stalledAtMs: number | null;
  counts: SourceCounts;
  repeats: RepeatMark[];
  announced: [string, Moment][];
  forgottenThroughMs: number;
  waitingPackCount: number;
  blockCount: number;
}

export type ShardSigns = Pick<FeedSigns, 'applied' | 'unknownCells' | 'unknownCell' | 'late'>;

export class SourceState {
  /** No event is dated before 1970, so 0 is a clock that has not started. */
  clockMs: number;
  /** The wall clock at the latest word that the source is stalled; null while it flows. */
  stalledAtMs: number | null;
  readonly counts: SourceCounts;
  /** Since they were last taken. No match depends on them, and no checkpoint holds them. */
  signs: ShardSigns = { applied: 0, unknownCells: 0, late: [] };
  readonly repeats: RepeatMarks;
  readonly presence: Presence;
  readonly waiting = new ReorderBuffer();
  readonly subjects = new Subjects();
  private readonly serial: number;
  private stored: Pick<Head, 'waitingPackCount' | 'blockCount'>;

  /** Restores all but the subjects, whose parts are not known yet. */
  constructor(serial: number, get: GetState) {
    this.serial = serial;
    const head: Partial<Head> = JSON.parse(get(this.key())?.toString() ?? '{}');
    this.clockMs = head.clockMs ?? 0;
    this.stalledAtMs = head.stalledAtMs ?? null;
    this.counts = head.counts ?? noCounts();
    this.repeats = new RepeatMarks(head.repeats);
    this.presence = new Presence(head.announced);
    this.subjects.forgottenThroughMs = head.forgottenThroughMs ?? -1;
    this.stored = { waitingPackCount: head.waitingPackCount ?? 0, blockCount: head.blockCount ?? 0 };
    for (let index = 0; index < this.stored.waitingPackCount; index++) {
      const entry = decodeEntry(get(this.key('waiting', index)) ?? Buffer.alloc(0));
      if (entry.type !== 'pack') throw new Error('a checkpoint holds a damaged reorder buffer');
      for (const pack = new PackReader(entry.body); pack.next(); ) this.waiting.add(pack.event);
    }
  }

  restoreSubjects(get: GetState): void {
    for (let block = 0; block < this.stored.blockCount; block++) {
      const bytes = get(this.key('block', block));
      if (bytes !== undefined) this.subjects.restoreBlock(block, bytes);
    }
  }

  erase(subjects: ReadonlySet<SubjectKey>): void {
    this.waiting.keepOnly((event) => !subjects.has(event.subject));
    for (const subject of subjects) {
      const slot = this.subjects.table.find(subject);
      if (slot >= 0) this.subjects.forget(slot);
    }
  }

  /** Puts what has changed since the last call. */
  *checkpoint(put: PutState): Steps {
    const waitingPackCount = this.putWaiting(() => true, put);
    for (let index = waitingPackCount; index < this.stored.waitingPackCount; index++) {
      put(this.key('waiting', index), null);
    }
    yield* this.subjects.encodeChangedBlocks((block, bytes) => put(this.key('block', block), bytes));
    this.stored = { waitingPackCount, blockCount: this.subjects.blockCount };
    this.putHead(this.counts, this.stored, put);
  }

  /** Puts a whole checkpoint of the heir's subjects. */
  *bequeath(isHeirs: (subject: SubjectKey) => boolean, isEldest: boolean, put: PutState): Steps {
    const waitingPackCount = this.putWaiting(isHeirs, put);
    const blockCount = yield* this.subjects.encodeShare(isHeirs, (block, bytes) =>
      put(this.key('block', block), bytes),
    );
    this.putHead(isEldest ? this.counts : noCounts(), { waitingPackCount, blockCount }, put);
  }

  private putHead(counts: SourceCounts, stored: SourceState['stored'], put: PutState): void {
    const head: Head = {
      clockMs: this.clockMs,
      stalledAtMs: this.stalledAtMs,
      counts,
      repeats: this.repeats.list(),
      announced: this.presence.list(),
      forgottenThroughMs: this.subjects.forgottenThroughMs,
      ...stored,
    };
    put(this.key(), Buffer.from(JSON.stringify(head)));
  }

  /** The keys that the last checkpoint may hold. */
  storedKeys(): string[] {
    return [
      this.key(),
      ...Array.from({ length: this.stored.waitingPackCount }, (_, index) => this.key('waiting', index)),
      ...Array.from({ length: this.stored.blockCount }, (_, block) => this.key('block', block)),
    ];
  }

  private putWaiting(isWanted: (subject: SubjectKey) => boolean, put: PutState): number {
    const pack = new PackWriter({ sourceSerial: this.serial, configNumber: 0 });
    let packCount = 0;
    this.waiting.forEach((event) => {
      if (!isWanted(event.subject)) return;
      pack.add(event, event.lane, 0);
      if (pack.byteLength > MAX_WAITING_PACK_BYTES) put(this.key('waiting', packCount++), pack.seal());
    });
    if (pack.eventCount > 0) put(this.key('waiting', packCount++), pack.seal());
    return packCount;
  }

  private key(...parts: (string | number)[]): string {
    return ['source', this.serial, ...parts].join('/');
  }
}
