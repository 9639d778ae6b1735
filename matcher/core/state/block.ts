/** Subjects are checkpointed in blocks of neighbouring slots: a block is written whole if any of it changed. */
import { ByteReader, ByteWriter } from '../bytes.ts';
import { type EventFields, FIELD_SETS } from '../events/event-fields.ts';
import { withRoomFor } from './columns.ts';

const BLOCK_SHIFT = 8;
export const BLOCK_SLOTS = 2 ** BLOCK_SHIFT;

export class BlockWriter extends ByteWriter {
  private readonly fieldSets = new Map<string, number>();

  fields(fields: EventFields): void {
    this.sharedText(fields.json, this.fieldSets);
  }

  override take(): Buffer {
    this.fieldSets.clear();
    return super.take();
  }
}

export class BlockReader extends ByteReader {
  private readonly fieldSets: EventFields[] = [];

  fields(): EventFields {
    return this.shared(this.fieldSets, FIELD_SETS);
  }
}

/** One part of each subject's state. */
export interface SubjectState {
  /** Called before these subjects are written, if their state is scattered. */
  prefetch?(slots: Int32Array, count: number): void;
  write(slot: number, out: BlockWriter): void;
  read(slot: number, input: BlockReader): void;
  /** Whether forgetting the subject could change a match. */
  holds(slot: number): boolean;
  /** Leaves the slot as new, for the next subject to take it. */
  clear(slot: number): void;
}

export class ChangedBlocks {
  private flags = new Uint8Array(0);

  touch(slot: number): void {
    const block = slot >>> BLOCK_SHIFT;
    if (block >= this.flags.length) this.flags = withRoomFor(this.flags, block);
    this.flags[block] = 1;
  }

  touchAll(slotCount: number): void {
    for (let slot = 0; slot < slotCount; slot += BLOCK_SLOTS) this.touch(slot);
  }

  /** Lists the changed blocks, and counts them as unchanged from now on. */
  take(): number[] {
    const blocks = [...this.flags.keys()].filter((block) => this.flags[block] === 1);
    this.flags.fill(0);
    return blocks;
  }
}
