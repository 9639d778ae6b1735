/** Trimmed text, or null for a blank. */
export type Cell = string | null;

/** In place of a member that a JSON object leaves out, if `marksUnstated`. No cell is this, as NULs are trimmed. */
export const UNSTATED = '\0';

export interface RowBatch {
  /** Each row has one cell for each of the table's columns. */
  rows: Cell[][];
  /** Where each row starts, counted from 1. */
  lines: number[];
  /** What `lines` count, as a message puts it: "line", "row", or "part-2.csv, line". */
  unit: string;
  /** How much of the table has been read, from 0 to 1. */
  progress: number;
}

export const NOT_TAKEN = -1;

/** May take the one-line row at `start` for itself, and then returns where the next row starts. */
export type RowShortcut = (text: string, start: number, line: number) => number;

/** Asked once for each file of delimited text whose fields are exactly the table's columns. */
export type ShortcutFor = (file: { delimiter: string; unit: string }) => RowShortcut | undefined;

export interface Table {
  /** Trimmed and distinct. A required column has the name that it was asked for by. */
  columns: string[];
  /** Whether the format has arrays of its own, which arrive as JSON text. */
  hasArrays: boolean;
  /** The row that names the columns, in formats whose first row might as well be data. */
  headerRow?: { cells: Cell[]; line: number };
  /** Reads the rows from the start. Empty rows and rows of totals are left out, as are those that a shortcut takes. */
  batches(shortcutFor?: ShortcutFor): AsyncIterable<RowBatch>;
  /** The cell as a number, in this table's convention (`12,5` beside semicolons); undefined if it is none. */
  numberOf(cell: string): number | undefined;
  /** The same number as text with every digit, a decimal point and no grouping. */
  decimalOf(cell: string): string | undefined;
  /** If the cell could be either of two numbers, words that follow it in a message: "could be 1200 … or 1.2 …". */
  doubtAbout(cell: string): string | undefined;
  /** The cell as a longitude or latitude, whose mark never groups thousands. */
  degreesOf(cell: string): number | undefined;
  /** What the user should know of the file. Complete once its rows have been read. */
  readonly warnings: string[];
}

/** What a user may say of any file. */
export interface FileOptions {
  /** Of a text file that has no byte-order mark: a WHATWG label such as `gb18030`. UTF-8 by default. */
  encoding?: string;
  /** One character. By default, the one that makes a header of the required columns. */
  delimiter?: string;
  /** By default, the one that the table's numbers show. */
  decimalMark?: 'point' | 'comma';
}

export interface TableOptions extends FileOptions {
  /** The header is the row that has them all, in any case. The first is the key. */
  requiredColumns: string[];
  /** Tells a member that is left out from one that is null. */
  marksUnstated?: boolean;
  signal?: AbortSignal;
}

/** One file, as its format's reader gives it. */
export interface Part {
  columns: string[];
  headerRow?: Table['headerRow'];
  /** Set if a column may be left out where it has no values. */
  sparse?: boolean;
  hasArrays?: boolean;
  warnings?(): string[];
  /** Cells such as `1.200` that a format with numbers of its own stores as text. It grows as rows are read. */
  textNumbers?: ReadonlySet<string>;
  /** Set if the format has no numbers of its own, so that their convention has to be told from the text. */
  text?: { delimiter: string; sample: Cell[][] };
  batches(shortcutFor?: ShortcutFor): AsyncIterable<RowBatch>;
}

/** Where a row is, to begin a message. */
export const placeOf = (batch: RowBatch, index: number): string => `${batch.unit} ${batch.lines[index]}`;

/** Words that follow a cell in a message, if the table reads no number in it. */
export function whyNoNumber(table: Table, cell: string): string {
  const doubt = table.doubtAbout(cell);
  return doubt === undefined ? 'not a number' : `which ${doubt}`;
}

/** Fixed-width exports pad with NULs. */
export function toCell(text: string): Cell {
  let end = text.length;
  while (end > 0 && text.charCodeAt(end - 1) === 0) end--;
  return (end < text.length ? text.slice(0, end) : text).trim() || null;
}

const MAX_QUOTED_LENGTH = 60;

/** A user's value as a message shows it. */
export function quoted(text: string): string {
  return JSON.stringify(text.length > MAX_QUOTED_LENGTH ? `${text.slice(0, MAX_QUOTED_LENGTH)}…` : text);
}
