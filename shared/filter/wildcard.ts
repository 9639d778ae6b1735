import { InputError, type InputPath } from '../input-error.ts';

/** The text between the stars, with escapes resolved. */
export function splitWildcard(pattern: string, at: InputPath): string[] {
  const pieces = [''];
  for (let i = 0; i < pattern.length; i++) {
    if (pattern[i] === '*') {
      if (pattern[i + 1] === '*') throw new InputError('A wildcard cannot have two stars in a row', at);
      pieces.push('');
      continue;
    }
    if (pattern[i] === '\\') {
      i++;
      if (pattern[i] !== '*' && pattern[i] !== '\\') {
        throw new InputError('In a wildcard, a backslash must be followed by a star or a backslash', at);
      }
    }
    pieces[pieces.length - 1] += pattern[i];
  }
  return pieces;
}

/**
 *   head * middle * middle * tail
 *
 * The earliest place for each middle piece leaves the most room for the rest, so nothing is ever retried.
 * Pieces are found by Knuth-Morris-Pratt, since `indexOf` is quadratic at worst: the value is read once.
 */
export class Wildcard {
  readonly pieces: readonly string[];
  readonly head: string;
  readonly tail: string;
  /** Worked out when first needed. Of thousands of wildcards, few ever are. */
  private middle: readonly { text: string; borders: Int32Array }[] | undefined;

  /** Takes two or more pieces. */
  constructor(pieces: readonly string[]) {
    this.pieces = pieces;
    this.head = pieces[0];
    this.tail = pieces[pieces.length - 1];
  }

  matches(value: string): boolean {
    let position = this.head.length;
    const end = value.length - this.tail.length;
    if (position > end || !value.startsWith(this.head) || !value.endsWith(this.tail)) return false;
    this.middle ??= this.pieces.slice(1, -1).map((text) => ({ text, borders: bordersOf(text) }));
    for (const { text, borders } of this.middle) {
      for (let matched = 0; matched < text.length; position++) {
        if (position === end) return false;
        matched = extend(text, borders, matched, value.charCodeAt(position));
      }
    }
    return true;
  }
}

/** For each start of the text, the length of the longest shorter start that also ends it. */
function bordersOf(text: string): Int32Array {
  const borders = new Int32Array(text.length);
  for (let i = 1; i < text.length; i++)
    borders[i] = extend(text, borders, borders[i - 1], text.charCodeAt(i));
  return borders;
}

function extend(text: string, borders: Int32Array, matched: number, code: number): number {
  let length = matched;
  while (length > 0 && text.charCodeAt(length) !== code) length = borders[length - 1];
  return text.charCodeAt(length) === code ? length + 1 : 0;
}
