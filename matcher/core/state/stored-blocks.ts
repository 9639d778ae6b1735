/**
 * A source's subjects in the checkpoint. Each block has a base, with all its subjects, and after it a delta from each
 * checkpoint that found only a few of them changed:
 *
 *     block/7   ─▶  block/7/1  ─▶  block/7/2
 *
 * Invariants: the deltas of a block never hold more subjects than its base, so a restore reads at most twice the
 * state; and no delta says that something is gone. A block that has lost a subject or a part gets a new base in place
 * of all that it had, so what is erased or has expired leaves the store at the next checkpoint.
 */
import type { SubjectKey } from '../../../shared/subject.ts';
import { BLOCK_SLOTS, BlockWriter } from './block.ts';
import { decodeBlock, decodeVersion1Block, encodeBlock } from './block-codec.ts';
import type { Steps } from './steps.ts';
import type { GetState, PutState } from './store.ts';
import type { Subjects } from './subjects.ts';

/** Blocks take turns to fold their deltas into a new base, so that no one checkpoint writes them all. */
const CHECKPOINTS_BETWEEN_TURNS = 64;
/** A block with fewer deltas lets its turn pass. */
const MIN_DELTAS_TO_FOLD = 16;

interface StoredBlock {
  baseSubjects: number;
  deltaCount: number;
  deltaSubjects: number;
}

/** What the source's head says of its blocks. */
export interface BlocksHead {
  blockCount: number;
  checkpointCount: number;
}

export class StoredBlocks {
  private readonly subjects: Subjects;
  private readonly prefix: string;
  /** The blocks that have a base. */
  private readonly stored = new Map<number, StoredBlock>();
  private checkpointCount = 0;

  constructor(subjects: Subjects, prefix: string) {
    this.subjects = subjects;
    this.prefix = prefix;
  }

  restore({ blockCount, checkpointCount }: BlocksHead, get: GetState): void {
    this.checkpointCount = checkpointCount;
    for (let block = 0; block < blockCount; block++) {
      const base = get(this.key(block));
      if (base === undefined) continue;
      const stored = withoutDeltas(decodeBlock(this.subjects, block, base));
      for (let delta = get(this.key(block, 1)); delta; delta = get(this.key(block, stored.deltaCount + 1))) {
        stored.deltaCount++;
        stored.deltaSubjects += decodeBlock(this.subjects, block, delta);
      }
      this.stored.set(block, stored);
    }
  }

  /** The next checkpoint replaces or deletes every one of these blocks. */
  restoreVersion1(blockCount: number, get: GetState): void {
    for (let block = 0; block < blockCount; block++) {
      const bytes = get(this.key(block));
      if (bytes === undefined) continue;
      decodeVersion1Block(this.subjects, block, bytes);
      this.stored.set(block, withoutDeltas(0));
      this.subjects.changed.purge(block * BLOCK_SLOTS);
    }
    this.subjects.changed.touchAll(this.subjects.table.end);
  }

  /** Puts what has changed since the last call. */
  *checkpoint(put: PutState): Steps<BlocksHead> {
    const { subjects } = this;
    const blocks = new Set([...Array(subjects.blockCount).keys(), ...this.stored.keys()]);
    this.checkpointCount++;
    const scratch = newScratch();
    for (const block of blocks) yield* this.checkpointBlock(block, put, scratch);
    return { blockCount: subjects.blockCount, checkpointCount: this.checkpointCount };
  }

  /** A block at a time. What changes in one afterwards goes into a delta, as between two checkpoints. */
  *checkpointAhead(put: PutState): Iterable<Steps> {
    const scratch = newScratch();
    for (let block = 0, end = this.subjects.blockCount; block < end; block++)
      yield this.checkpointBlock(block, put, scratch);
  }

  private *checkpointBlock(
    block: number,
    put: PutState,
    { out, slots }: ReturnType<typeof newScratch>,
  ): Steps {
    const { subjects } = this;
    const { count, isOutdated } = subjects.changed.take(block, slots);
    if (count === 0 && !isOutdated) return;
    const stored = this.stored.get(block);
    if (stored === undefined || isOutdated || this.needsBase(block, stored, count))
      return yield* this.putBase(block, slots, out, put);
    stored.deltaSubjects += count;
    put(this.key(block, ++stored.deltaCount), yield* encodeBlock(subjects, slots.subarray(0, count), out));
  }

  /** Puts the heir's subjects as if they had the first slots, so that its columns are no longer than it needs. */
  *bequeath(isHeirs: (subject: SubjectKey) => boolean, put: PutState): Steps<BlocksHead> {
    const { table } = this.subjects;
    const { out, slots } = newScratch();
    let [blockCount, count] = [0, 0];
    for (let slot = 0; slot < table.end; slot++) {
      if (table.has(slot) && isHeirs(table.keyAt(slot))) slots[count++] = slot;
      if (slot % BLOCK_SLOTS === 0) yield;
      if (count === 0 || (count < BLOCK_SLOTS && slot < table.end - 1)) continue;
      put(this.key(blockCount++), yield* encodeBlock(this.subjects, slots.subarray(0, count), out, true));
      count = 0;
    }
    return { blockCount, checkpointCount: 0 };
  }

  keys(): string[] {
    return [...this.stored.keys()].flatMap((block) => [this.key(block), ...this.deltaKeys(block)]);
  }

  private needsBase(block: number, stored: StoredBlock, changedCount: number): boolean {
    const { baseSubjects, deltaCount, deltaSubjects } = stored;
    const hasTurn = (block + this.checkpointCount) % CHECKPOINTS_BETWEEN_TURNS === 0;
    return (
      2 * changedCount > baseSubjects ||
      deltaSubjects + changedCount > baseSubjects ||
      // A block that changes only between its turns must fold too.
      deltaCount >= MIN_DELTAS_TO_FOLD + (hasTurn ? 0 : CHECKPOINTS_BETWEEN_TURNS)
    );
  }

  private *putBase(block: number, slots: Int32Array, out: BlockWriter, put: PutState): Steps {
    const { table } = this.subjects;
    let count = 0;
    for (let slot = block * BLOCK_SLOTS; slot < (block + 1) * BLOCK_SLOTS; slot++)
      if (table.has(slot)) slots[count++] = slot;
    for (const key of this.deltaKeys(block)) put(key, null);
    if (count === 0) {
      if (this.stored.delete(block)) put(this.key(block), null);
      yield;
      return;
    }
    this.stored.set(block, withoutDeltas(count));
    put(this.key(block), yield* encodeBlock(this.subjects, slots.subarray(0, count), out));
  }

  private deltaKeys(block: number): string[] {
    return Array.from({ length: this.stored.get(block)?.deltaCount ?? 0 }, (_, index) =>
      this.key(block, index + 1),
    );
  }

  private key(...numbers: number[]): string {
    return [this.prefix, ...numbers].join('/');
  }
}

const newScratch = (): { out: BlockWriter; slots: Int32Array } => ({
  out: new BlockWriter(),
  slots: new Int32Array(BLOCK_SLOTS),
});

const withoutDeltas = (baseSubjects: number): StoredBlock => ({
  baseSubjects,
  deltaCount: 0,
  deltaSubjects: 0,
});
