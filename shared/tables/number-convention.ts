import { isNoNumber } from '../no-value.ts';
import type { FileOptions, Part } from './table.ts';

type Mark = '.' | ',';

const DIGITS = /^[-+]?\d+(?:e[-+]?\d+)?$/i;
/** These two are by the decimal mark. */
const DECIMAL = {
  '.': /^[-+]?(?:\d+\.\d*|\.\d+)(?:e[-+]?\d+)?$/i,
  ',': /^[-+]?\d+,\d+(?:e[-+]?\d+)?$/i,
};
const GROUPED = {
  '.': /^[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?$/,
  ',': /^[-+]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?$/,
};
/** No-break spaces or Swiss apostrophes between thousands, which mean nothing else. */
const SPACED = /^[-+]?[1-9]\d{0,2}(?:[\u00a0\u202f'’]\d{3})+(?:[.,]\d+)?$/;
const AMBIGUOUS = /^[-+]?[1-9]\d{0,2}[.,]\d{3}$/;
const UNDER_A_THOUSAND = /^[-+]?\d{1,3}$/;
/** A first group of three digits might begin a list of codes, and a fourth group an IP address. */
const MILLIONS = /^[-+]?[1-9]\d?(?:[.,]\d{3}){2}$/;

/** (30.25) and 30.25-, as ledgers write them. With no mark, (212) may be an area code, and 60- a range. */
const LEDGER_NEGATIVE = /^\((\d+[.,][\d.,]+)\)$|^(\d+[.,][\d.,]+)-$/;

/** As an East Asian keyboard types them. */
const FULL_WIDTH = /^[\d.０-９．－]+$/;

function plainly(cell: string): string {
  if (FULL_WIDTH.test(cell)) return cell.normalize('NFKC');
  const signed = cell.replace(/^−/, '-').replace(LEDGER_NEGATIVE, '-$1$2');
  return SPACED.test(signed) ? signed.replace(/[\s'’]/g, '') : signed;
}

/** The columns that hold nothing but whole numbers with thousands marks, if `mark` is the decimal mark. */
function wholeColumns(columns: string[][], mark: Mark): string[][] {
  return columns.filter((cells) =>
    cells.every((cell) => UNDER_A_THOUSAND.test(cell) || (!cell.includes(mark) && GROUPED[mark].test(cell))),
  );
}

/** A program that writes the fraction 1.2 as `1.200` writes 950 as `950.000`. So `1.200` beside `950` is suspect. */
const hasSuspectPoints = (cells: string[]): boolean =>
  cells.some((cell) => /\.\d\d0$/.test(cell)) && cells.some((cell) => UNDER_A_THOUSAND.test(cell));

function columnsOf(text: Part['text']): string[][] {
  const columns: string[][] = [];
  for (const row of text?.sample ?? []) {
    row.forEach((cell, at) => {
      columns[at] ??= [];
      if (cell !== null && !isNoNumber(cell)) columns[at].push(/[.,]/.test(cell) ? plainly(cell) : cell);
    });
  }
  return columns;
}

/**
 * How a table writes its numbers. `1,200` and `1.200` may each be a thousand or a fraction, so they are read only if
 * the user or the table has shown which: by `12,5` or `1,234.5` among its first rows, or by its delimiter. The decimal
 * mark is settled once, and what does not fit it is not a number.
 */
export class NumberConvention {
  #mark: Mark | undefined;
  readonly #isGrouped: boolean;
  readonly #favoursComma: boolean;
  readonly #doubtsPoints: boolean;
  /** The format has numbers of its own, which arrive with a point whatever its texts have. */
  readonly #hasOwnNumbers: boolean;
  readonly #textNumbers: Part['textNumbers'];

  constructor(text: Part['text'], given: FileOptions['decimalMark'], textNumbers?: Part['textNumbers']) {
    this.#textNumbers = given === 'point' ? undefined : textNumbers;
    const columns = columnsOf(text);
    const cells = columns.flat().filter((cell) => /[.,]/.test(cell));
    const showsGroups = (mark: Mark): boolean =>
      cells.some((cell) => cell.includes(mark) && GROUPED[mark].test(cell)) ||
      wholeColumns(columns, mark).some((column) => column.some((cell) => MILLIONS.test(cell)));
    const shows = (mark: Mark): boolean =>
      showsGroups(mark) || cells.some((cell) => DECIMAL[mark].test(cell) && !AMBIGUOUS.test(cell));

    this.#favoursComma = text?.delimiter === ';';
    this.#hasOwnNumbers = text === undefined;
    if (given !== undefined) this.#mark = given === 'point' ? '.' : ',';
    else if (text === undefined) this.#mark = '.';
    // Between commas, a quoted "1,2" is more often a list than a fraction.
    else if (text.delimiter === ',') this.#mark = !showsGroups('.') && showsGroups(',') ? ',' : '.';
    else this.#mark = (this.#favoursComma ? ([',', '.'] as const) : (['.', ','] as const)).find(shows);
    this.#isGrouped = this.#mark !== undefined && (given !== undefined || showsGroups(this.#mark));
    this.#doubtsPoints =
      given === undefined &&
      !this.#isGrouped &&
      wholeColumns(columns, ',').some((column) => hasSuspectPoints(column));
  }

  decimalOf(cell: string): string | undefined {
    if (DIGITS.test(cell)) return cell;
    if (this.#textNumbers?.has(cell)) {
      if (this.#mark === ',') return cell.replace('.', '');
      // A number that was turned into text would have lost its last zero.
      if (cell.endsWith('0')) return undefined;
    }
    const trustsPoints = this.#hasOwnNumbers || (this.#mark === '.' && !this.#doubtsPoints);
    if (trustsPoints && DECIMAL['.'].test(cell)) return cell;
    const text = plainly(cell);
    if (DIGITS.test(text)) return text;
    const isAmbiguous = AMBIGUOUS.test(text);
    if (this.#mark === undefined) {
      if (DECIMAL['.'].test(text) && !isAmbiguous) this.#mark = '.';
      else if (DECIMAL[','].test(text) && (this.#favoursComma || !isAmbiguous)) this.#mark = ',';
      else return undefined;
    }
    // A workbook has no sample to show grouping, but its text 1,234.5 has one reading.
    const showsBothMarks = this.#textNumbers !== undefined && text.includes(this.#mark);
    if ((this.#isGrouped || showsBothMarks) && GROUPED[this.#mark].test(text)) {
      return text.replaceAll(this.#mark === '.' ? ',' : '.', '').replace(',', '.');
    }
    if (this.#mark === ',' && DECIMAL[','].test(text)) return text.replace(',', '.');
    // Coordinates often keep their point in a table of decimal commas.
    return DECIMAL['.'].test(text) && (trustsPoints || !isAmbiguous) ? text : undefined;
  }

  doubtAbout(cell: string): string | undefined {
    const text = plainly(cell);
    if (!AMBIGUOUS.test(text) || this.decimalOf(cell) !== undefined) return undefined;
    const [asThousands, asFraction] = text.includes('.') ? ['comma', 'point'] : ['point', 'comma'];
    return (
      `could be ${text.replace(/[.,]/, '')} (say so with decimalMark=${asThousands}) ` +
      `or ${Number(text.replace(',', '.'))} (decimalMark=${asFraction})`
    );
  }

  degreesOf(cell: string): string | undefined {
    if (DECIMAL['.'].test(cell)) return cell;
    const text = plainly(cell);
    return DECIMAL['.'].test(text) || DECIMAL[','].test(text) ? text.replace(',', '.') : this.decimalOf(cell);
  }
}
