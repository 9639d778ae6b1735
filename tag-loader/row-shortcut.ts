/**
 * Most rows of a large file hold nothing new: a key of digits, plain numbers, and texts that earlier rows had.
 * Such a row is coded where it lies in the file's text, several times faster than making strings of its cells.
 * Any other row is left to the table's reader, so nothing is refused or decided here.
 */
import { toSubjectKey } from '../shared/subject.ts';
import { NOT_TAKEN, type RowShortcut } from '../shared/tables/table.ts';
import { MISSING, plainCode } from './cell-code.ts';
import { EMPTY_HASH, hashWith } from './cell-dictionary.ts';
import type { TagValues } from './tag-values.ts';

const LF = 10;
const CR = 13;
const QUOTE = 34;

export interface ShortcutParts {
  delimiter: string;
  /** Whether a point is known to be the decimal mark. */
  takesPoint: boolean;
  keyColumn: number;
  /** The other columns, in order. */
  tags: readonly TagValues[];
  /** Is filled with each row's codes, by tag. */
  codes: Uint32Array;
  onRow(subject: number, line: number): void;
}

export function rowShortcut({
  delimiter: separator,
  takesPoint,
  keyColumn,
  tags,
  codes,
  onRow,
}: ShortcutParts): RowShortcut {
  const delimiter = separator.charCodeAt(0);
  return (text, rowStart, line) => {
    let subject = 0;
    let at = rowStart;
    let char = delimiter;
    for (let column = 0, tag = 0; column <= tags.length; column++, at++) {
      if (char !== delimiter || at >= text.length) return NOT_TAKEN;
      const isQuoted = text.charCodeAt(at) === QUOTE;
      const stop = isQuoted ? QUOTE : delimiter;
      const start = isQuoted ? ++at : at;
      let hash = EMPTY_HASH;
      for (; at < text.length; at++) {
        char = text.charCodeAt(at);
        if (char === stop || char === LF || char === CR) break;
        hash = hashWith(hash, char);
      }
      const end = at;
      if (isQuoted && char !== QUOTE) return NOT_TAKEN;
      if (isQuoted) at++;
      if (at >= text.length) return NOT_TAKEN;
      if (isQuoted) char = text.charCodeAt(at);

      if (column === keyColumn) {
        const key = end > start && toSubjectKey(text.slice(start, end));
        if (typeof key !== 'number') return NOT_TAKEN;
        subject = key;
        continue;
      }
      let code = MISSING;
      if (end > start) {
        if (tags[tag].takesPlainNumbers) code = plainCode(text, start, end, takesPoint);
        if (code === MISSING) code = tags[tag].dictionary.find(text, start, end, hash);
        if (code === MISSING && !(end - start === 2 && text.startsWith('\\N', start))) return NOT_TAKEN;
      }
      codes[tag++] = code;
    }
    if (char !== LF && char !== CR) return NOT_TAKEN;
    onRow(subject, line);
    return char === CR && text[at] === '\n' ? at + 1 : at;
  };
}
