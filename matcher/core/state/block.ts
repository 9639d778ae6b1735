/** Subjects are stored, and checked for expiry, in blocks of neighbouring slots. */
import { ByteReader, ByteWriter } from '../bytes.ts';
import { type EventFields, FIELD_SETS } from '../events/event-fields.ts';

export const BLOCK_SHIFT = 12;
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
  /** The newest event of the subject being read. It stands in for a time that a part's version 1 did not store. */
  newestMs = 0;
  private readonly fieldSets: EventFields[] = [];

  fields(): EventFields {
    return this.shared(this.fieldSets, FIELD_SETS);
  }
}

/** One part of each subject's state. */
export interface SubjectState {
  /** Tells it from the other parts of its tracker. It is stored, so it never changes. */
  readonly name: string;
  /** Of what `write` writes. `read` takes this and every earlier one. */
  readonly version: number;
  /** Called before these subjects are written, if their state is scattered. */
  prefetch?(slots: Int32Array, count: number): void;
  write(slot: number, out: BlockWriter): void;
  read(slot: number, input: BlockReader, version: number): void;
  /**
   * Drops what had ended by `horizonMs`, and returns whether there was any. It may be called a day late or more, so
   * whatever reads the part at the horizon or after must itself pass over what has ended.
   */
  expire(slot: number, horizonMs: number): boolean;
  /** Whether it has anything for the subject. */
  holds(slot: number): boolean;
  /** Leaves the slot as new. */
  clear(slot: number): void;
}

/** A source's parts by id: the name, and after it the serial of the scenario or live tag that has it, if any. */
export type Parts = ReadonlyMap<string, SubjectState>;

export function withIds(states: readonly SubjectState[], ownerSerial?: number): [string, SubjectState][] {
  return states.map((state) => [
    ownerSerial === undefined ? state.name : `${state.name}/${ownerSerial}`,
    state,
  ]);
}
