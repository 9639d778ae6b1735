import { BLOCK_SHIFT, BLOCK_SLOTS } from './block.ts';
import { withRoomFor } from './columns.ts';

const BLOCK_WORDS = BLOCK_SLOTS / 32;

/** What the next checkpoint must write: a bit for each subject, and the blocks that it must write whole. */
export class ChangedSubjects {
  private bits = new Int32Array(0);
  private readonly outdatedBlocks = new Set<number>();

  /** At most. It takes a pass over the bits. */
  get count(): number {
    let count = BLOCK_SLOTS * this.outdatedBlocks.size;
    for (const word of this.bits) for (let rest = word; rest !== 0; rest &= rest - 1) count++;
    return count;
  }

  touch(slot: number): void {
    const word = slot >>> 5;
    if (word >= this.bits.length) this.bits = withRoomFor(this.bits, word);
    this.bits[word] |= 1 << slot;
  }

  /** The slot has lost something of which no stored copy may stay. */
  purge(slot: number): void {
    this.outdatedBlocks.add(slot >>> BLOCK_SHIFT);
  }

  touchAll(slotCount: number): void {
    for (let slot = 0; slot < slotCount; slot += BLOCK_SLOTS) this.purge(slot);
  }

  /** Puts the block's touched slots in `slots`, and counts the block as unchanged from now on. */
  take(block: number, slots: Int32Array): { count: number; isOutdated: boolean } {
    const { bits } = this;
    let count = 0;
    for (let word = block * BLOCK_WORDS; word < Math.min((block + 1) * BLOCK_WORDS, bits.length); word++) {
      // `rest & -rest` is the lowest bit that is set.
      for (let rest = bits[word]; rest !== 0; rest &= rest - 1)
        slots[count++] = 32 * word + 31 - Math.clz32(rest & -rest);
      bits[word] = 0;
    }
    return { count, isOutdated: this.outdatedBlocks.delete(block) };
  }
}
