/**
 * All that a checkpoint keeps of one source in one shard, under three sorts of key:
 *
 *     source/SERIAL               its head: clock, counts, repeat marks, announcements and broadcasts, as JSON
 *     source/SERIAL/waiting/N     the reorder buffer, as packs
 *     source/SERIAL/block/N[/K]   the subjects of one block, and its deltas
 */

import type { FeedSigns } from '../../shared/status/feed-signs.ts';
import type { SourceCounts } from '../../shared/status/status-record.ts';
import type { SubjectKey } from '../../shared/subject.ts';
import { type BroadcastsHead, OpenBroadcasts } from './broadcast/open-broadcasts.ts';
import { ReorderBuffer } from './events/reorder-buffer.ts';
import { type RepeatMark, RepeatMarks } from './events/repeat-marks.ts';
import { type Moment, Presence } from './presence.ts';
import type { Steps } from './state/steps.ts';
import type { GetState, PutState } from './state/store.ts';
import { type BlocksHead, StoredBlocks } from './state/stored-blocks.ts';
import { StoredWaiting } from './state/stored-waiting.ts';
import { Subjects } from './state/subjects.ts';

export type { GetState, PutState };

/** As much work as a block of subjects. */
const CHUNKS_AHEAD = 16;
/** A chunk with an event this near the clock will have changed before a checkpoint ends. */
const DUE_SOON_MS = 500;

const noCounts = (): SourceCounts => ({ events: 0, late: 0, stale: 0, unplaced: 0, repeats: 0 });

interface Head {
  clockMs: number;
  stalledAtMs: number | null;
  expiryLineMs: number;
  counts: SourceCounts;
  repeats: RepeatMark[];
  announced: [string, Moment][];
  broadcasts: BroadcastsHead | undefined;
  waitingPacks: readonly number[];
  blocks: BlocksHead;
}

/** What a checkpoint of version 1 has in place of `waitingPacks` and `blocks`. */
interface Version1Head {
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
  readonly broadcasts: OpenBroadcasts;
  readonly waiting = new ReorderBuffer();
  readonly subjects = new Subjects();
  private readonly key: string;
  private readonly storedWaiting: StoredWaiting;
  private readonly storedBlocks: StoredBlocks;

  /** Restores all but the subjects, whose parts are not known yet. */
  constructor(serial: number, get: GetState) {
    this.key = `source/${serial}`;
    const head = this.headIn(get);
    this.clockMs = head.clockMs ?? 0;
    this.stalledAtMs = head.stalledAtMs ?? null;
    this.counts = { ...noCounts(), ...head.counts };
    this.repeats = new RepeatMarks(head.repeats);
    this.presence = new Presence(head.announced);
    this.broadcasts = new OpenBroadcasts(this.subjects, head.broadcasts);
    this.subjects.expiryLineMs = head.expiryLineMs ?? 0;
    this.storedBlocks = new StoredBlocks(this.subjects, `${this.key}/block`);
    this.storedWaiting = new StoredWaiting(this.waiting, `${this.key}/waiting`, serial);
    this.storedWaiting.restore(head.waitingPacks ?? [...Array(head.waitingPackCount ?? 0).keys()], get);
  }

  restoreSubjects(get: GetState): void {
    const { blocks, blockCount = 0 } = this.headIn(get);
    if (blocks === undefined) this.storedBlocks.restoreVersion1(blockCount, get);
    else this.storedBlocks.restore(blocks, get);
    if (this.broadcasts.list.length === 0) this.subjects.findings.free();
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
    const waitingPacks = yield* this.storedWaiting.checkpoint(put);
    const blocks = yield* this.storedBlocks.checkpoint(put);
    this.putHead({ counts: this.counts, broadcasts: this.broadcasts.head(), waitingPacks, blocks }, put);
  }

  /** See `Shard.checkpointAhead`. */
  *checkpointAhead(put: PutState): Iterable<Steps<unknown>> {
    yield* this.storedBlocks.checkpointAhead(put);
    for (let left = this.waiting.chunks.length; left > 0; left -= CHUNKS_AHEAD) {
      let count = 0;
      yield this.storedWaiting.checkpoint(
        put,
        ({ earliestMs }) => earliestMs > this.clockMs + DUE_SOON_MS && count++ < CHUNKS_AHEAD,
      );
    }
  }

  /** Puts a whole checkpoint of the heir's subjects. */
  *bequeath(isHeirs: (subject: SubjectKey) => boolean, isEldest: boolean, put: PutState): Steps {
    const waitingPacks = yield* this.storedWaiting.bequeath(isHeirs, put);
    const blocks = yield* this.storedBlocks.bequeath(isHeirs, put);
    const broadcasts = yield* this.broadcasts.bequeath(isHeirs);
    this.putHead({ counts: isEldest ? this.counts : noCounts(), broadcasts, waitingPacks, blocks }, put);
  }

  /** The keys that the last checkpoint may hold. */
  storedKeys(): string[] {
    return [this.key, ...this.storedWaiting.keys(), ...this.storedBlocks.keys()];
  }

  private headIn(get: GetState): Partial<Head & Version1Head> {
    return JSON.parse(get(this.key)?.toString() ?? '{}');
  }

  private putHead(
    rest: Pick<Head, 'counts' | 'broadcasts' | 'waitingPacks' | 'blocks'>,
    put: PutState,
  ): void {
    const head: Head = {
      clockMs: this.clockMs,
      stalledAtMs: this.stalledAtMs,
      expiryLineMs: this.subjects.expiryLineMs,
      repeats: this.repeats.list(),
      announced: this.presence.list(),
      ...rest,
    };
    put(this.key, Buffer.from(JSON.stringify(head)));
  }
}
