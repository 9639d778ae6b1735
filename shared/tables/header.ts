import { InputError } from '../input-error.ts';
import { type Cell, quoted, type RowBatch } from './table.ts';

/** How many rows, not counting empty ones, may hold the header. */
export const HEADER_SEARCH_ROWS = 100;
export const MAX_COLUMNS = 2000;
const MAX_LISTED_COLUMNS = 12;

export class EmptyFileError extends InputError {}
export class RaggedRowError extends InputError {}
export class MissingColumnsError extends InputError {}

export interface Header {
  cells: Cell[];
  line: number;
}

const folded = (name: string): string => name.trim().normalize().toLowerCase();
export const isAmong = (name: string, names: string[]): boolean => names.map(folded).includes(folded(name));
export const namesIn = (cells: Cell[]): string[] => cells.filter((cell) => cell !== null);

function missingFrom(names: string[], required: string[]): string[] {
  const present = new Set(names.map(folded));
  return required.filter((name) => !present.has(folded(name)));
}

/** The first of the widest rows that hold every required name, as a title above the header may hold them too. */
export function findHeader(candidates: Header[], required: string[]): Header | undefined {
  let best: Header | undefined;
  for (const candidate of candidates) {
    const names = namesIn(candidate.cells);
    const isWider = names.length > (best ? namesIn(best.cells).length : 0);
    if (isWider && missingFrom(names, required).length === 0) best = candidate;
  }
  return best;
}

/** No title holds such a number where the table holds its keys. */
const LONG_ID = /^\+?\d{5,}$/;

/**
 * What lies above the header is passed over as its title, so it must not be rows of the table: as when a file was
 * sorted with its header, or joined to one that has more columns. `candidates` are the rows that `header` is among.
 * Returns a warning if a row might be either.
 */
export function checkRowsAbove(
  header: Header,
  candidates: Header[],
  required: string[],
  unit: string,
): string[] {
  const above = candidates.slice(0, candidates.indexOf(header));
  const keyColumn = header.cells.findIndex((cell) => cell !== null && isAmong(cell, required.slice(0, 1)));
  const width = namesIn(header.cells).length;
  const isRow = ({ cells }: Header): boolean =>
    LONG_ID.test(cells[keyColumn] ?? '') && (cells.length >= width || namesIn(cells).length > 1);
  const isBelowAnotherHeader = ({ cells }: Header, at: number): boolean =>
    at > 0 &&
    cells.length > 1 &&
    namesIn(cells).length === namesIn(above[at - 1].cells).length &&
    missingFrom(namesIn(above[at - 1].cells), required).length === 0 &&
    isAmong(above[at - 1].cells[keyColumn] ?? '', required);
  const stray = above.find((row, at) => isRow(row) || isBelowAnotherHeader(row, at));
  if (stray) {
    throw new InputError(
      `${unit} ${stray.line} looks like a row of the table, but lies above its header in ${unit} ${header.line}: ` +
        'put one header above all the rows',
    );
  }
  const full = above.find(({ cells }) => width > 1 && namesIn(cells).length >= width);
  if (full === undefined) return [];
  return [
    `${unit} ${full.line} lies above the header in ${unit} ${header.line}, and was passed over as a title: ` +
      'if it is a row of the table, move the header above it',
  ];
}

export function headerCandidates(head: Pick<RowBatch, 'rows' | 'lines'>, required: string[]): Header[] {
  const rows = head.rows.slice(0, required.length === 0 ? 1 : HEADER_SEARCH_ROWS);
  return rows.map((cells, i) => ({ cells, line: head.lines[i] }));
}

/** Describes the row that comes nearest to being the header. */
export function missingColumnsError(rows: Cell[][], required: string[]): InputError {
  const [nearest] = rows
    .map(namesIn)
    .map((names) => ({ names, missing: missingFrom(names, required) }))
    .sort((a, b) => a.missing.length - b.missing.length || b.names.length - a.names.length);
  if (!nearest) return new EmptyFileError('the file is empty');
  const shown = nearest.names.slice(0, MAX_LISTED_COLUMNS).map(quoted).join(', ');
  const more = nearest.names.length > MAX_LISTED_COLUMNS ? ', …' : '';
  const missing = nearest.missing.map(quoted).join(' or ');
  return new MissingColumnsError(
    `there is no column named ${missing}; the columns seem to be ${shown}${more}`,
  );
}

/** Checks a file's column names, and spells the required ones as they were asked for. */
export function resolveColumns(names: string[], required: string[]): string[] {
  if (names.length > MAX_COLUMNS) throw new InputError(`a table has at most ${MAX_COLUMNS} columns`);
  const columns = names.map((name) => name.trim().normalize());
  const repeated = columns.find((name, i) => columns.indexOf(name) !== i);
  if (repeated !== undefined) throw new InputError(`two columns are named ${quoted(repeated)}`);
  for (const name of required) {
    if (columns.includes(name)) continue;
    const alike = columns.filter((column) => folded(column) === folded(name));
    if (alike.length === 0) throw missingColumnsError([columns], required);
    if (alike.length > 1 || required.includes(alike[0])) {
      throw new InputError(`${quoted(name)} could be ${alike.map(quoted).join(' or ')}: spell it exactly`);
    }
    columns[columns.indexOf(alike[0])] = name;
  }
  return columns;
}

/** The line that a database's client draws under the header, and its count of rows at the end. */
const RULE = /^[-+ ]+$/;
const ROW_COUNT = /^\(\d+ rows?(?: affected)?\)$|^\d+ rows? selected\b/;

/**
 * The rows below the header, with a cell for each named column.
 * Short rows are normal in a spreadsheet, which stores no trailing blanks.
 */
export async function* rowsBelow(
  header: Header,
  batches: AsyncIterable<RowBatch>,
  shortRows: 'allowed' | 'refused',
  required: string[],
): AsyncIterable<RowBatch> {
  const { cells } = header;
  const named = cells.flatMap((cell, i) => (cell === null ? [] : [i]));
  const width = named[named.length - 1] + 1;
  const names = namesIn(cells).map(folded);
  const keyName = required.length > 0 ? folded(required[0]) : names[0];

  /** Files that were joined end to end repeat their header. One that differs would put values in wrong columns. */
  function isHeader(row: Cell[], unit: string, line: number): boolean {
    if (!row.some((cell) => cell?.length === keyName.length && mayBeName(cell) && folded(cell) === keyName))
      return false;
    // In a list with no header, the first row is a subject, and one in another case is another.
    if (names.length === 1) return row[named[0]] === cells[named[0]];
    const written = namesIn(row).map(folded);
    if (named.every((at, i) => folded(row[at] ?? '') === names[i])) return true;
    if (names.filter((name) => written.includes(name)).length <= Math.max(1, names.length / 2)) return false;
    throw new InputError(
      `${unit} ${line} is a header with other columns, or another order, than ${unit} ${header.line}: ` +
        'give the parts as separate files, or put their columns in one order',
    );
  }

  /** Spares nearly every cell the folding. */
  const mayBeName = (cell: string): boolean =>
    cell.charCodeAt(0) > 127 || (cell.charCodeAt(0) | 32) === (keyName.charCodeAt(0) | 32);

  const isClientOutput = (row: Cell[], line: number): boolean =>
    (line === header.line + 1 &&
      row.some((cell) => cell?.includes('--')) &&
      row.every((cell) => RULE.test(cell ?? ''))) ||
    (row.length === 1 && ROW_COUNT.test(row[0] ?? ''));

  function fitted(row: Cell[], place: string): Cell[] {
    // An unnamed first column is the row numbers that pandas and R write.
    const stray = row.findIndex((cell, i) => i > 0 && cell !== null && (cells[i] ?? null) === null);
    if (shortRows === 'refused' && (row.length < width || stray >= cells.length)) {
      const fields = row.length === 1 ? '1 field' : `${row.length} fields`;
      throw new RaggedRowError(`${place} has ${fields}, but the header has ${width}`);
    }
    if (stray >= 0)
      throw new RaggedRowError(`${place} has a value in column ${stray + 1}, which has no name`);
    return named.map((i) => row[i] ?? null);
  }

  for await (const batch of batches) {
    const rows: Cell[][] = [];
    const lines: number[] = [];
    batch.rows.forEach((row, i) => {
      const line = batch.lines[i];
      if (line <= header.line || isHeader(row, batch.unit, line) || isClientOutput(row, line)) return;
      const fits = row.length === width && named.length === width;
      rows.push(fits ? row : fitted(row, `${batch.unit} ${line}`));
      lines.push(line);
    });
    yield { ...batch, rows, lines };
  }
}
