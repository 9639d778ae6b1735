import type { TagType } from '../shared/config/change.ts';
import { InputError } from '../shared/input-error.ts';
import { placeOf, quoted, type RowBatch, type Table } from '../shared/tables/table.ts';
import { isExactNumber } from './exact-number.ts';

export const MISSING = 0;
/** The value is not in the dictionary, and travels as text. */
export const LITERAL = 0xffff;
const MAX_ENTRY_LENGTH = 100;

/** One column as the table is read: it gives short codes to the first values it meets, and learns its type. */
export class TagValues {
  readonly name: string;
  /** By code. */
  readonly entries: string[] = [''];
  readonly #codes = new Map<string, number>();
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
    const known = this.#codes.get(cell);
    if (known !== undefined) return known;
    const fits = this.entries.length < this.#maxEntries && cell.length <= MAX_ENTRY_LENGTH;
    if (this.#declared !== 'string' && (fits || !this.#firstText)) this.#classify(cell, batch, index);
    if (!fits) return LITERAL;
    // A copy, since a slice keeps alive all the text that it was cut from.
    const entry = structuredClone(cell);
    this.#codes.set(entry, this.entries.length);
    return this.entries.push(entry) - 1;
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
    } else this.#firstText ??= `${placeOf(batch, index)} has ${quoted(cell)}`;
  }
}
