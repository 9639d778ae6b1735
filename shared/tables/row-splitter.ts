import { InputError } from '../input-error.ts';
import { type Cell, NOT_TAKEN, type RowShortcut, toCell } from './table.ts';
import { countLineEnds, MAX_ROW_LENGTH } from './text-file.ts';

const TAB = 9;
const LF = 10;
const CR = 13;
const SPACE = 32;
const QUOTE = 34;
/** Files that were joined end to end have one in the middle. */
const BYTE_ORDER_MARK = 0xfeff;
const HIVE_NULL = '\\N';
const UNFINISHED = -1;

/**
 * Splits delimited text into rows as RFC 4180 does, with any line end, and with padding allowed around quotes.
 * A quote inside an unquoted value is an ordinary character.
 */
export class RowSplitter {
  #rows: Cell[][] = [];
  #lines: number[] = [];
  #line = 1;
  /** The start of a row whose end has not arrived. */
  #rest = '';
  readonly #delimiter: number;
  readonly #bareNull: string | undefined;
  readonly #shortcut: RowShortcut | undefined;

  /** `bareNull` is no value, unless it is quoted. */
  constructor(delimiter: string, shortcut?: RowShortcut, bareNull?: string) {
    this.#bareNull = bareNull;
    this.#shortcut = shortcut;
    this.#delimiter = delimiter.charCodeAt(0);
  }

  /** `chunk` must not end inside a CRLF. If it throws, the rows before the mistake can still be taken. */
  push(chunk: string, isLast: boolean): void {
    // Joined, not added, which would leave V8 a rope that is slower to index.
    const text = [this.#rest, chunk, isLast ? '\n' : ''].join('');
    let start = 0;
    while (start < text.length) {
      let next = this.#shortcut?.(text, start, this.#line) ?? NOT_TAKEN;
      if (next === NOT_TAKEN) next = this.#splitRow(text, start);
      else this.#line++;
      if (next === UNFINISHED) break;
      start = next;
    }
    this.#rest = text.slice(start);
    if (isLast && this.#rest) throw new InputError(`line ${this.#line} opens a quote that is never closed`);
    if (this.#rest.length > MAX_ROW_LENGTH) {
      throw new InputError(
        `line ${this.#line} is longer than ${MAX_ROW_LENGTH} characters, or opens a quote that is never closed`,
      );
    }
  }

  take(): { rows: Cell[][]; lines: number[] } {
    const taken = { rows: this.#rows, lines: this.#lines };
    this.#rows = [];
    this.#lines = [];
    return taken;
  }

  /** Returns where the next row starts. */
  #splitRow(text: string, rowStart: number): number {
    const delimiter = this.#delimiter;
    const row: Cell[] = [];
    let isEmpty = true;
    let innerLineEnds = 0;
    let at = rowStart;
    let char = delimiter;
    while (char === delimiter) {
      const start = this.#skipPadding(text, at);
      if (start === text.length) return UNFINISHED;
      let value: string;
      if (text.charCodeAt(start) === QUOTE) {
        const close = closingQuote(text, start);
        if (close === UNFINISHED) return UNFINISHED;
        at = this.#skipPadding(text, close + 1);
        if (at === text.length) return UNFINISHED;
        char = text.charCodeAt(at);
        if (char !== delimiter && char !== LF && char !== CR) {
          throw new InputError(
            `line ${this.#line + innerLineEnds} has a quoted value that goes on after its closing quote: ` +
              'a quote inside a value is written twice',
          );
        }
        value = text.slice(start + 1, close).replaceAll('""', '"');
        innerLineEnds += countLineEnds(value);
      } else {
        for (at = start; at < text.length; at++) {
          char = text.charCodeAt(at);
          if (char === delimiter || char === LF || char === CR) break;
        }
        if (at === text.length) return UNFINISHED;
        value = text.slice(start, at);
        if (this.#bareNull !== undefined && value === this.#bareNull) value = '';
      }
      const cell = toCell(value);
      const isBlank = cell === null || (cell.length === 2 && cell === HIVE_NULL);
      row.push(isBlank ? null : cell);
      isEmpty &&= isBlank;
      at++;
    }
    if (!isEmpty) {
      this.#rows.push(row);
      this.#lines.push(this.#line);
    }
    this.#line += 1 + innerLineEnds;
    return char === CR && text[at] === '\n' ? at + 1 : at;
  }

  #skipPadding(text: string, from: number): number {
    let at = from;
    for (; at < text.length; at++) {
      const char = text.charCodeAt(at);
      if ((char !== SPACE && char !== TAB && char !== BYTE_ORDER_MARK) || char === this.#delimiter) break;
    }
    return at;
  }
}

function closingQuote(text: string, open: number): number {
  let at = text.indexOf('"', open + 1);
  while (at >= 0 && text[at + 1] === '"') at = text.indexOf('"', at + 2);
  return at;
}
