import { isNoNumber, isNoValue, isSpreadsheetError } from '../shared/no-value.ts';
import { placeOf, quoted, type RowBatch } from '../shared/tables/table.ts';

/**
 * The marks for "no value" in one column of tags. Among numbers any mark will do. Among texts, one that might be a
 * value, as `NA` is for Namibia, counts only if the same table has it among numbers, or if the user names it.
 */
export class NoValueMarks {
  /** Replaces the usual marks among texts, and adds to them among numbers. */
  readonly #given: ReadonlySet<string> | undefined;
  /** Each mark that the column has, and where it was first. */
  readonly #places = new Map<string, string>();
  #inText = new Set<string>();
  /** The user may name a mark such as 999, which no short cut for plain numbers must take. */
  readonly mayBeNumbers: boolean;

  constructor(given: ReadonlySet<string> | undefined) {
    this.#given = given;
    this.mayBeNumbers = [...(given ?? [])].some((mark) => /^\d/.test(mark));
  }

  get found(): string[] {
    return [...this.#places.keys()];
  }

  /** Whether the value may be a mark, and so says nothing of the column's type. */
  note(value: string, batch: RowBatch, index: number): boolean {
    const isMark = this.#given?.has(value) || isNoNumber(value);
    if (isMark && !this.#places.has(value)) this.#places.set(value, placeOf(batch, index));
    return isMark;
  }

  /** Once the table has been read, with the marks that its columns of numbers have. */
  settle(amongNumbers: ReadonlySet<string>): void {
    this.#inText = new Set(
      this.found.filter((mark) => this.#given?.has(mark) ?? (isNoValue(mark) || amongNumbers.has(mark))),
    );
  }

  has(value: string): boolean {
    return this.#places.size > 0 && this.#places.has(value);
  }

  isMissingText(value: string): boolean {
    return this.#inText.size > 0 && this.#inText.has(value);
  }

  warnings(tag: string, isText: boolean): string[] {
    if (this.#given) return [];
    return [...this.#places].flatMap(([mark, place]) => {
      const found = `${quoted(tag)} has ${quoted(mark)} in ${place}`;
      if (isSpreadsheetError(mark)) return `${found}, a formula's error, which is read as no value`;
      if (!isText || isNoValue(mark)) return [];
      return this.#inText.has(mark)
        ? `${found}, which is read as no value, as it is among the table's numbers: if it is a value, name other marks for texts, as with missing=NULL`
        : `${found}, which is kept as text: if it means no value, say so with missing=${mark}`;
    });
  }
}
