import type { SubjectKey } from '../../../shared/subject.ts';
import { BLOCK_SLOTS, BlockReader, BlockWriter, ChangedBlocks, type SubjectState } from './block.ts';
import type { Steps } from './steps.ts';
import { NEWEST_MS, RANK, ROW_DOUBLES, ROW_WORDS, SubjectRows } from './subject-rows.ts';
import { SubjectTable } from './subject-table.ts';

/** The rank of an event that is older than one already applied for its subject. */
export const STALE = -1;

/** The subjects of one source in one shard: who is known, their newest event, and their blocks. */
export class Subjects {
  readonly rows = new SubjectRows();
  readonly table = new SubjectTable(this.rows);
  readonly changed = new ChangedBlocks();
  /** The parts of each subject's state, in the order in which a block holds them. */
  parts: readonly SubjectState[] = [];
  /** The newest event of any forgotten subject. An older event of an unknown subject may be stale, so it is. */
  forgottenThroughMs = -1;

  get blockCount(): number {
    return Math.ceil(this.table.end / BLOCK_SLOTS);
  }

  /** Finds or adds the subject, which the caller is about to change. */
  slotOf(key: SubjectKey): number {
    let slot = this.table.find(key);
    if (slot < 0) {
      slot = this.table.add(key);
      this.setNewest(slot, this.forgottenThroughMs, 0);
    }
    this.changed.touch(slot);
    return slot;
  }

  /** Notes an event, and returns its rank among the subject's events of that instant, or STALE. */
  observe(slot: number, timeMs: number): number {
    const newestMs = this.newestMsOf(slot);
    if (timeMs < newestMs) return STALE;
    const rank = timeMs === newestMs ? this.rows.words[slot * ROW_WORDS + RANK] + 1 : 0;
    this.setNewest(slot, timeMs, rank);
    return rank;
  }

  /** Forgets those with no event since `beforeMs` and no state that a match depends on. */
  forgetIdle(beforeMs: number): void {
    for (let slot = 0; slot < this.table.end; slot++) {
      if (!this.table.has(slot) || this.newestMsOf(slot) >= beforeMs) continue;
      if (this.parts.some((part) => part.holds(slot))) continue;
      this.forgottenThroughMs = Math.max(this.forgottenThroughMs, this.newestMsOf(slot));
      this.forget(slot);
    }
  }

  forgetAll(): void {
    for (let slot = 0; slot < this.table.end; slot++) if (this.table.has(slot)) this.forget(slot);
  }

  forget(slot: number): void {
    for (const part of this.parts) part.clear(slot);
    this.table.remove(slot);
    this.changed.touch(slot);
  }

  /** Null for a block with no subject. */
  *encodeChangedBlocks(put: (block: number, bytes: Buffer | null) => void): Steps {
    const out = new BlockWriter();
    const slots = new Int32Array(BLOCK_SLOTS);
    for (const block of this.changed.take()) {
      const count = Math.min(BLOCK_SLOTS, this.table.end - block * BLOCK_SLOTS);
      for (let row = 0; row < count; row++) slots[row] = block * BLOCK_SLOTS + row;
      for (const part of this.parts) part.prefetch?.(slots, count);
      for (let row = 0, slot = block * BLOCK_SLOTS; row < BLOCK_SLOTS; row++, slot++) {
        if (this.table.has(slot)) this.encode(slot, row, out);
      }
      put(block, out.length === 0 ? null : out.take());
      yield;
    }
  }

  /** Encodes some subjects as if they had the first slots. Returns how many blocks they fill. */
  *encodeShare(
    isWanted: (subject: SubjectKey) => boolean,
    put: (block: number, bytes: Buffer) => void,
  ): Steps<number> {
    const out = new BlockWriter();
    let [block, row] = [0, 0];
    for (let slot = 0; slot < this.table.end; slot++) {
      if (!this.table.has(slot) || !isWanted(this.table.keyAt(slot))) continue;
      this.encode(slot, row++, out);
      if (row < BLOCK_SLOTS) continue;
      put(block++, out.take());
      row = 0;
      yield;
    }
    if (row > 0) put(block++, out.take());
    return block;
  }

  private encode(slot: number, row: number, out: BlockWriter): void {
    out.byte(row);
    out.subject(this.table.keyAt(slot));
    out.signed(this.newestMsOf(slot));
    out.unsigned(this.rows.words[slot * ROW_WORDS + RANK]);
    for (const part of this.parts) part.write(slot, out);
  }

  /** Blocks must come in rising order. */
  restoreBlock(block: number, bytes: Buffer): void {
    for (const input = new BlockReader(bytes); !input.done; ) {
      const slot = block * BLOCK_SLOTS + input.byte();
      this.table.restore(input.subject(), slot);
      this.setNewest(slot, input.signed(), input.unsigned());
      for (const part of this.parts) part.read(slot, input);
    }
  }

  private setNewest(slot: number, timeMs: number, rank: number): void {
    this.rows.doubles[slot * ROW_DOUBLES + NEWEST_MS] = timeMs;
    this.rows.words[slot * ROW_WORDS + RANK] = rank;
  }

  private newestMsOf(slot: number): number {
    return this.rows.doubles[slot * ROW_DOUBLES + NEWEST_MS];
  }
}
