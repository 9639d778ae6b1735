import { InputError } from '../input-error.ts';
import type { RecordFormat } from '../model/source-format.ts';
import { toCell } from '../tables/table.ts';
import { type Charset, lineEndOf, notTextIn, type Part, refusedPart, splitLines } from './part.ts';

/** How far a quoted value may run. It bounds what a stray quote costs. */
export const MAX_ROW_LINES = 100;
const HIVE_NULL = '\\N';

/** Undefined for an empty value, unless it was quoted. */
type Cell = string | undefined;

/** Splits one row as RFC 4180 does. While a quote is open, `nextLine` gives a line end and the line after it. */
function splitQuoted(line: string, delimiter: string, nextLine: () => string | undefined): Cell[] {
  const cells: Cell[] = [];
  let text = line;
  const skipPadding = (from: number): number => {
    let at = from;
    while (at < text.length && ' \t\r'.includes(text[at]) && !text.startsWith(delimiter, at)) at++;
    return at;
  };
  for (let at = 0; at <= text.length; at += delimiter.length) {
    at = skipPadding(at);
    if (text[at] !== '"') {
      const found = text.indexOf(delimiter, at);
      const end = found < 0 ? text.length : found;
      cells.push(plainCell(text.slice(at, end)));
      at = end;
      continue;
    }
    let value = '';
    for (at++; ; ) {
      const quote = text.indexOf('"', at);
      if (quote < 0) {
        const next = nextLine();
        if (next === undefined) throw new InputError('it opens a quote that is never closed');
        value += text.slice(at);
        [text, at] = [next, 0];
      } else {
        value += text.slice(at, quote);
        at = quote + 1;
        if (text[at] !== '"') break;
        value += text[at++];
      }
    }
    cells.push(value);
    at = skipPadding(at);
    if (at < text.length && !text.startsWith(delimiter, at)) {
      throw new InputError(
        'a quoted value goes on after its closing quote: a quote inside one is written twice',
      );
    }
  }
  return cells;
}

function plainCell(text: string): Cell {
  const value = toCell(text);
  return value === null || value === HIVE_NULL ? undefined : value;
}

/** A part for each row. Empty rows, and rows that repeat the columns' names, are no events and no mistakes. */
export function compileDelimitedParts(format: RecordFormat): (bytes: Buffer, charset: Charset) => Part[] {
  const { delimiter = ',', columns = [], quoting = true } = format;
  const lowerColumns = columns.map((column) => column.toLowerCase());
  const isHeader = (cells: Cell[]): boolean =>
    lowerColumns.every((name, i) => cells[i]?.toLowerCase() === name);

  function toDocument(cells: Cell[]): object | undefined {
    if (cells.every((cell) => cell === undefined)) return undefined;
    // Some writers end every value with the delimiter.
    const count =
      cells.length === columns.length + 1 && cells.at(-1) === undefined ? columns.length : cells.length;
    if (count !== columns.length) {
      throw new InputError(`it has ${count} ${count === 1 ? 'column' : 'columns'}, not ${columns.length}`);
    }
    return isHeader(cells) ? undefined : Object.fromEntries(columns.map((column, i) => [column, cells[i]]));
  }

  return (bytes, charset) => {
    const lines = splitLines(bytes);
    const texts = lines.map(charset.decode);
    const lineEnd = lineEndOf(bytes);
    const parts: Part[] = [];
    for (let first = 0; first < lines.length; first++) {
      let last = first;
      const nextLine = (): string | undefined =>
        ++last - first < MAX_ROW_LINES && texts[last] !== undefined ? lineEnd + texts[last] : undefined;
      try {
        const text = texts[first];
        if (text === undefined) throw new InputError(notTextIn(charset));
        const isQuoted = quoting && text.includes('"');
        const document = toDocument(
          isQuoted ? splitQuoted(text, delimiter, nextLine) : text.split(delimiter).map(plainCell),
        );
        const start = lines[first].byteOffset - bytes.byteOffset;
        const end = lines[last].byteOffset - bytes.byteOffset + lines[last].length;
        if (document !== undefined)
          parts.push({ document: () => document, line: bytes.subarray(start, end) });
        first = last;
      } catch (error) {
        // Only its first line: those that a stray quote ran over may be good rows.
        parts.push(refusedPart((error as Error).message, lines[first]));
      }
    }
    return parts;
  };
}
