import { InputError } from '../shared/input-error.ts';
import { placeOf, quoted, type RowBatch, type Table, UNSTATED, whyNoNumber } from '../shared/tables/table.ts';
import { isListType, itemTypeOf, type TagType } from '../shared/tags/tag-type.ts';
import { KEPT, LITERAL, MISSING, plainCode } from './cell-code.ts';
import { CellDictionary, hashOf } from './cell-dictionary.ts';
import { isExactNumber } from './exact-number.ts';
import { arrayItemsOf, separatedItemsOf } from './list-cell.ts';
import { NoValueMarks } from './no-value-marks.ts';

/** Left as text where the table does not show what its commas mean, which is worth a warning. */
const AMBIGUOUS_NUMBER = /^-?[\d.]+,[\d.]+$/;

export interface ColumnRules {
  declared: TagType | undefined;
  /** Between the values of a declared list. */
  separator: string | undefined;
  /** In place of the usual marks for no value. */
  missing: ReadonlySet<string> | undefined;
  maxEntries: number;
}

/** One column as the table is read: it gives short codes to the first values it meets, and learns its type. */
export class TagValues {
  readonly name: string;
  readonly dictionary: CellDictionary;
  readonly marks: NoValueMarks;
  /** While it is a column of numbers, a plain one needs no entry, and tells nothing new. */
  takesPlainNumbers = false;
  readonly #table: Table;
  readonly #declared: TagType | undefined;
  readonly #separator: string | undefined;
  #firstText: string | undefined;
  /** The first value such as `1.200`, and the first such as `1,200`, that could be either of two numbers. */
  readonly #doubts = new Map<boolean, { value: string; place: string }>();
  #hasNumbers = false;
  #hasLists = false;
  /** An array of objects or of arrays, which stays JSON text. */
  #hasDeepArrays = false;

  constructor(name: string, table: Table, { declared, separator, missing, maxEntries }: ColumnRules) {
    this.name = name;
    this.#table = table;
    this.marks = new NoValueMarks(missing);
    this.#declared = declared;
    this.#separator = isListType(declared) ? separator : undefined;
    this.dictionary = new CellDictionary(Math.min(maxEntries, KEPT));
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

  /** Once the table has been read: later rows may have shown what a mark means, or that the column is text. */
  refuseDoubts(): void {
    if (this.#firstText) return;
    for (const { value, place } of this.#doubts.values()) {
      const doubt = this.#table.doubtAbout(value);
      if (doubt === undefined) continue;
      throw new InputError(
        `${place}: ${quoted(this.name)} is ${quoted(value)}, which ${doubt}; or declare it with text=${this.name}`,
      );
    }
  }

  codeOf(cell: string, batch: RowBatch, index: number): number {
    // A point is a decimal mark only as the table says, which the general way asks.
    const whole = this.takesPlainNumbers ? plainCode(cell, 0, cell.length, false) : MISSING;
    if (whole !== MISSING) return whole;
    const known = this.dictionary.find(cell, 0, cell.length, hashOf(cell));
    if (known !== MISSING) return known;
    if (cell === UNSTATED) return KEPT;
    const isMark = this.marks.note(cell, batch, index);
    if (!isMark && this.#declared !== 'string') this.#classify(cell, batch, index);
    this.takesPlainNumbers = this.type === 'number' && !this.marks.mayBeNumbers;
    return this.dictionary.add(cell) || LITERAL;
  }

  /** Only for a value of a number column. NaN if it is a mark for no value. */
  numberOf(cell: string): number {
    if (this.marks.has(cell)) return Number.NaN;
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
    for (const item of array ?? this.itemsOf(cell)) {
      if (!this.marks.note(item, batch, index)) this.#classifyValue(item, batch, index);
    }
  }

  #classifyValue(value: string, batch: RowBatch, index: number): void {
    if (this.#declared !== undefined) {
      if (itemTypeOf(this.#declared) === 'string' || this.#table.numberOf(value) !== undefined) return;
      throw new InputError(
        `${placeOf(batch, index)}: ${quoted(this.name)} is ${quoted(value)}, ${whyNoNumber(this.#table, value)}`,
      );
    }
    if (this.#firstText && (this.#hasNumbers || this.dictionary.isFull)) return;
    if (isExactNumber(this.#table.decimalOf(value) ?? 'none')) this.#hasNumbers = true;
    else if (this.#table.doubtAbout(value) !== undefined) {
      this.#hasNumbers = true;
      const hasPoint = value.includes('.');
      if (!this.#doubts.has(hasPoint)) this.#doubts.set(hasPoint, { value, place: placeOf(batch, index) });
    } else if (this.#firstText === undefined) {
      const hasComma = AMBIGUOUS_NUMBER.test(value);
      const advice = hasComma ? ': if that is a number, name its mark with decimalMark=comma or point' : '';
      this.#firstText = `${placeOf(batch, index)} has ${quoted(value)}${advice}`;
      this.#hasNumbers ||= hasComma;
    }
  }
}
