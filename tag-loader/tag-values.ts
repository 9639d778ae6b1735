import { isListType, itemTypeOf, type TagType } from '../shared/config/change.ts';
import { InputError } from '../shared/input-error.ts';
import { hashSubject } from '../shared/subject.ts';
import { arrayItemsOf, separatedItemsOf } from '../shared/tables/list-cell.ts';
import { placeOf, quoted, type RowBatch, type Table, UNSTATED } from '../shared/tables/table.ts';
import { isExactNumber } from './exact-number.ts';

export const MISSING = 0;
/** The row says nothing of the tag, so an update keeps its value. */
export const KEPT = 0xfffe;
/** The value is not in the dictionary, and travels as text. */
export const LITERAL = 0xffff;
const MAX_ENTRY_LENGTH = 100;
/** Left as text where the table does not show what its commas mean, which is worth a warning. */
const AMBIGUOUS_NUMBER = /^-?[\d.]+,[\d.]+$/;

export interface ColumnRules {
  declared: TagType | undefined;
  /** Between the values of a declared list. */
  separator: string | undefined;
  maxEntries: number;
}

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
  readonly #separator: string | undefined;
  #firstText: string | undefined;
  #hasNumbers = false;
  #hasLists = false;
  /** An array of objects or of arrays, which stays JSON text. */
  #hasDeepArrays = false;

  constructor(name: string, table: Table, { declared, separator, maxEntries }: ColumnRules) {
    this.name = name;
    this.#table = table;
    this.#declared = declared;
    this.#separator = isListType(declared) ? separator : undefined;
    this.#maxEntries = Math.min(maxEntries, KEPT);
    this.#slots = new Int32Array(2 ** Math.ceil(Math.log2(this.#maxEntries * 2)));
  }

  /** Undefined if the column has no values, and no type was declared. */
  get type(): TagType | undefined {
    if (this.#declared) return this.#declared;
    const itemType = this.#firstText ? 'string' : this.#hasNumbers ? 'number' : undefined;
    return itemType && this.#hasLists && !this.#hasDeepArrays ? `${itemType}[]` : itemType;
  }

  /** Whether it holds only arrays, and all of them empty. */
  get isEmptyList(): boolean {
    return this.#hasLists && this.type === undefined;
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
    if (cell === UNSTATED) return KEPT;
    if (this.#declared !== 'string') this.#classify(cell, batch, index);
    if (this.entries.length >= this.#maxEntries || cell.length > MAX_ENTRY_LENGTH) return LITERAL;
    slots[slot] = (hash & ~LITERAL) | this.entries.length;
    // A copy, since a slice keeps alive all the text that it was cut from.
    return this.entries.push(structuredClone(cell)) - 1;
  }

  /** Only for a value of a number column. */
  numberOf(cell: string): number {
    // Adding zero turns -0 into 0.
    return Number(this.#table.decimalOf(cell)) + 0;
  }

  /** Only for a cell of a list column. */
  itemsOf(cell: string): string[] {
    const array = cell[0] === '[' ? arrayItemsOf(cell) : undefined;
    return array ?? (this.#separator === undefined ? [cell] : separatedItemsOf(cell, this.#separator));
  }

  #classify(cell: string, batch: RowBatch, index: number): void {
    const isDeclaredList = isListType(this.#declared);
    const mayBeArray = cell[0] === '[' && (isDeclaredList || (!this.#declared && this.#table.hasArrays));
    const array = mayBeArray ? arrayItemsOf(cell) : undefined;
    if (mayBeArray) this.#hasLists = true;
    if (mayBeArray && !array) this.#hasDeepArrays = true;
    if (!array && !isDeclaredList) {
      this.#classifyValue(cell, batch, index);
      return;
    }
    if (!array && this.#separator === undefined && !this.#table.hasArrays) {
      throw new InputError(
        `${placeOf(batch, index)}: ${quoted(this.name)} is a list, but ${quoted(cell)} is not a JSON array: ` +
          'name the separator of its values',
      );
    }
    for (const item of array ?? this.itemsOf(cell)) this.#classifyValue(item, batch, index);
  }

  #classifyValue(value: string, batch: RowBatch, index: number): void {
    if (this.#declared !== undefined) {
      if (itemTypeOf(this.#declared) === 'string' || this.#table.numberOf(value) !== undefined) return;
      throw new InputError(
        `${placeOf(batch, index)}: ${quoted(this.name)} is ${quoted(value)}, not a number`,
      );
    }
    if (this.#firstText && (this.#hasNumbers || this.entries.length >= this.#maxEntries)) return;
    if (isExactNumber(this.#table.decimalOf(value) ?? 'none')) this.#hasNumbers = true;
    else if (this.#firstText === undefined) {
      this.#firstText = `${placeOf(batch, index)} has ${quoted(value)}`;
      this.#hasNumbers ||= AMBIGUOUS_NUMBER.test(value);
    }
  }
}
