/** Subjects are stored, and checked for expiry, in blocks of neighbouring slots. */
import { ByteReader, ByteWriter } from '../bytes.ts';
import { type EventFields, FIELD_HINTS, FIELD_SETS } from '../events/event-fields.ts';

export const BLOCK_SHIFT = 12;
export const BLOCK_SLOTS = 2 ** BLOCK_SHIFT;

export class BlockWriter extends ByteWriter {
  private readonly fieldSets = new Map<string, number>();
  /** By hint: the fields last written, and their number. */
  private readonly recent: (EventFields | undefined)[] = new Array(FIELD_HINTS).fill(undefined);
  private readonly recentNumbers = new Int32Array(FIELD_HINTS);

  fields(fields: EventFields): void {
    const { hint } = fields;
    if (this.recent[hint] === fields) {
      this.unsigned(this.recentNumbers[hint]);
      return;
    }
    this.recent[hint] = fields;
    this.recentNumbers[hint] = this.sharedText(fields.json, this.fieldSets);
  }

  override take(): Buffer {
    this.fieldSets.clear();
    this.recent.fill(undefined);
    return super.take();
  }
}

export class BlockReader extends ByteReader {
  /** The newest event of the subject being read. A part may count its times from it. */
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
   * Drops what had ended by `expiryLineMs`, and returns whether there was any. It may be called a day late or more, so
   * whatever reads the part as of that time or later must itself pass over what has ended.
   */
  expire(slot: number, expiryLineMs: number): boolean;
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
