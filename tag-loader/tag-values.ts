import type { TagType } from '../shared/config/change.ts';
import { InputError } from '../shared/input-error.ts';
import { hashSubject } from '../shared/subject.ts';
import { placeOf, quoted, type RowBatch, type Table } from '../shared/tables/table.ts';
import { isExactNumber } from './exact-number.ts';

export const MISSING = 0;
/** The value is not in the dictionary, and travels as text. */
export const LITERAL = 0xffff;
const MAX_ENTRY_LENGTH = 100;
/** Left as text where the table does not show what its commas mean, which is worth a warning. */
const AMBIGUOUS_NUMBER = /^-?[\d.]+,[\d.]+$/;

/** One column as the table is read: it gives short codes to the first values it meets, and learns its type. */
export class TagValues {
  readonly name: string;
  /** By code. */
  readonly entries: string[] = [''];
  /**
   * Open addressing, at most half full: the high 16 bits of an entry's hash, then its code. Every cell of the
   * table is looked up here, and a `Map` is slow to hash a string that it has not seen.
   */
  readonly #slots: Int32Array;
  readonly #maxEntries: number;
  readonly #table: Table;
  readonly #declared: TagType | undefined;
  #firstText: string | undefined;
  #hasNumbers = false;

  constructor(name: string, table: Table, declared: TagType | undefined, maxEntries: number) {
    this.name = name;
    this.#table = table;
    this.#declared = declared;
    this.#maxEntries = Math.min(maxEntries, LITERAL);
    this.#slots = new Int32Array(2 ** Math.ceil(Math.log2(this.#maxEntries * 2)));
  }

  /** Undefined if the column has no values, and no type was declared. */
  get type(): TagType | undefined {
    return this.#declared ?? (this.#firstText ? 'string' : this.#hasNumbers ? 'number' : undefined);
  }

  /** Says why the column is text, if it has numbers too. */
  get warning(): string | undefined {
    if (!this.#firstText || !this.#hasNumbers) return undefined;
    return `${quoted(this.name)} has numbers, but is text because ${this.#firstText}`;
  }

  codeOf(cell: string, batch: RowBatch, index: number): number {
    const slots = this.#slots;
    const hash = hashSubject(cell) | 0;
    let slot = hash & (slots.length - 1);
    for (; slots[slot] !== 0; slot = (slot + 1) & (slots.length - 1)) {
      const code = slots[slot] & LITERAL;
      if (slots[slot] >> 16 === hash >> 16 && this.entries[code] === cell) return code;
    }
    const fits = this.entries.length < this.#maxEntries && cell.length <= MAX_ENTRY_LENGTH;
    if (this.#declared !== 'string' && (fits || !this.#firstText)) this.#classify(cell, batch, index);
    if (!fits) return LITERAL;
    slots[slot] = (hash & ~LITERAL) | this.entries.length;
    // A copy, since a slice keeps alive all the text that it was cut from.
    return this.entries.push(structuredClone(cell)) - 1;
  }

  /** Only for a value of a number column. */
  numberOf(cell: string): number {
    // Adding zero turns -0 into 0.
    return Number(this.#table.decimalOf(cell)) + 0;
  }

  #classify(cell: string, batch: RowBatch, index: number): void {
    const isNumber =
      this.#declared === 'number'
        ? this.#table.numberOf(cell) !== undefined
        : isExactNumber(this.#table.decimalOf(cell) ?? 'none');
    if (isNumber) this.#hasNumbers = true;
    else if (this.#declared === 'number') {
      throw new InputError(`${placeOf(batch, index)}: ${quoted(this.name)} is ${quoted(cell)}, not a number`);
    } else if (this.#firstText === undefined) {
      this.#firstText = `${placeOf(batch, index)} has ${quoted(cell)}`;
      this.#hasNumbers ||= AMBIGUOUS_NUMBER.test(cell);
    }
  }
}
