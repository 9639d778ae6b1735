import type { Part } from './table.ts';

type Mark = '.' | ',';

const DIGITS = /^[-+]?\d+(?:e[-+]?\d+)?$/i;
const DECIMAL = {
  '.': /^[-+]?(?:\d+\.\d*|\.\d+)(?:e[-+]?\d+)?$/i,
  ',': /^[-+]?\d+,\d+(?:e[-+]?\d+)?$/i,
};
const GROUPED = {
  '.': /^[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?$/,
  ',': /^[-+]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?$/,
};
/** No-break spaces between thousands, which mean nothing else. */
const SPACED = /^[-+]?[1-9]\d{0,2}(?:[\u00a0\u202f]\d{3})+(?:[.,]\d+)?$/;
const AMBIGUOUS = /^[-+]?[1-9]\d{0,2}[.,]\d{3}$/;

/** As an East Asian keyboard types them. */
const FULL_WIDTH = /^[\d.０-９．－]+$/;

function plainly(cell: string): string {
  if (FULL_WIDTH.test(cell)) return cell.normalize('NFKC');
  return SPACED.test(cell) ? cell.replace(/\s/g, '') : cell;
}

/**
 * How a table writes its numbers. `1,234` may be a thousand, a fraction or a list, so it is read as a number
 * only if the table has shown which: by `12,5` or `1,234.5` among its first rows, or by semicolons between its
 * fields. The decimal mark is settled once, and what does not fit it is not a number.
 */
export class NumberConvention {
  #mark: Mark | undefined;
  readonly #isGrouped: boolean;
  readonly #favoursComma: boolean;

  constructor(text: Part['text']) {
    const cells = (text?.sample ?? [])
      .flat()
      .flatMap((cell) => (cell !== null && /[.,]/.test(cell) ? [plainly(cell)] : []));
    const showsGroups = (mark: Mark): boolean =>
      cells.some((cell) => cell.includes(mark) && GROUPED[mark].test(cell));
    const shows = (mark: Mark): boolean =>
      showsGroups(mark) || cells.some((cell) => DECIMAL[mark].test(cell) && !AMBIGUOUS.test(cell));

    this.#favoursComma = text?.delimiter === ';';
    // Between commas, a quoted "1,2" is more often a list than a fraction.
    if (text === undefined || text.delimiter === ',') this.#mark = '.';
    else this.#mark = (this.#favoursComma ? ([',', '.'] as const) : (['.', ','] as const)).find(shows);
    this.#isGrouped = this.#mark !== undefined && showsGroups(this.#mark);
  }

  decimalOf(cell: string): string | undefined {
    if (DIGITS.test(cell) || (this.#mark === '.' && DECIMAL['.'].test(cell))) return cell;
    const text = plainly(cell);
    if (DIGITS.test(text)) return text;
    if (this.#mark === undefined) {
      if (DECIMAL['.'].test(text)) this.#mark = '.';
      else if (DECIMAL[','].test(text) && (this.#favoursComma || !AMBIGUOUS.test(text))) this.#mark = ',';
      else return undefined;
    }
    if (this.#isGrouped && GROUPED[this.#mark].test(text)) {
      return text.replaceAll(this.#mark === '.' ? ',' : '.', '').replace(',', '.');
    }
    if (DECIMAL[this.#mark].test(text)) return text.replace(',', '.');
    // Coordinates often keep their point in a table of decimal commas.
    return DECIMAL['.'].test(text) && !AMBIGUOUS.test(text) ? text : undefined;
  }
}
