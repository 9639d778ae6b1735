/**
 * Long lists of text tests, for DuckDB. Each term of an expression costs it time for every row, and memory besides,
 * but a regular expression of many alternatives is one term, which RE2 runs as one automaton.
 */

/** RE2 has a fixed budget of memory for each expression. */
const MAX_REGEX_LENGTH = 16_000;
/** A longer text is better tested by itself. */
export const MAX_ALTERNATIVE_LENGTH = 1000;

const escaped = (text: string): string => text.replace(/[\\^$.|?*+()[\]{}]/g, '\\$&');

/** Finds the texts that are these pieces with anything between them. So `['a', '']` is a prefix. */
export function regexOfPieces(pieces: readonly string[]): string {
  const isOpenAt = (end: number): boolean => pieces.length > 1 && pieces.at(end) === '';
  const middle = pieces.filter((piece) => piece !== '').map(escaped);
  return `${isOpenAt(0) ? '' : '^'}${middle.join('.*')}${isOpenAt(-1) ? '' : '$'}`;
}

/** A few expressions that together find what any of these does. Run them with the option `s`. */
export function joinedRegexes(regexes: readonly string[]): string[] {
  const joined: string[] = [];
  // Sorted, since RE2 merges the starts that neighbours share.
  for (const regex of [...new Set(regexes)].sort()) {
    const last = joined.length - 1;
    if (last < 0 || joined[last].length + regex.length > MAX_REGEX_LENGTH) joined.push(regex);
    else joined[last] += `|${regex}`;
  }
  return joined;
}
