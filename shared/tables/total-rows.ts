import { type Cell, placeOf, quoted, type RowBatch } from './table.ts';

const TOTAL = /^(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|合计|总计|小计):?$/i;
const NUMERIC_ID = /^[+\d]/;

/** Finds the rows of sums that reports end with. Below keys that are numbers, `Total` is surely no key. */
export class TotalRows {
  readonly #keyColumn: number;
  readonly #firstLine: number;
  #hasTextKeys = false;
  #warning: string | undefined;

  constructor(keyColumn: number, firstLine: number) {
    this.#keyColumn = keyColumn;
    this.#firstLine = firstLine;
  }

  get warnings(): string[] {
    return this.#warning === undefined ? [] : [this.#warning];
  }

  isTotal(batch: RowBatch, index: number): boolean {
    const key: Cell = batch.rows[index][this.#keyColumn];
    if (key === null || NUMERIC_ID.test(key)) return false;
    if (!TOTAL.test(key)) {
      this.#hasTextKeys = true;
      return false;
    }
    const isSure = !this.#hasTextKeys && batch.lines[index] > this.#firstLine;
    const outcome = isSure
      ? 'was passed over as a row of totals'
      : 'was taken as an id: delete it if it is a row of totals';
    this.#warning ??= `${quoted(key)} in ${placeOf(batch, index)} ${outcome}`;
    return isSure;
  }
}
