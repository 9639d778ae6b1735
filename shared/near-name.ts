const MAX_SLIPS = 2;
const CHARACTERS_PER_SLIP = 4;
const MIN_LENGTH_FOR_A_SLIP = 3;
/** The search is a courtesy, so it gives up before it could hold up the gateway. */
const MAX_SEARCH_STEPS = 2_000_000;

const withoutSpelling = (name: string): string =>
  name
    .normalize('NFKD')
    .replace(/[\p{Diacritic}\s_-]/gu, '')
    .toLowerCase();

/** How many characters must be added, dropped, replaced or swapped with a neighbour to turn `a` into `b`. */
function slipsBetween(a: string, b: string): number {
  const rows = [Array.from({ length: b.length + 1 }, (_, j) => j)];
  for (let i = 1; i <= a.length; i++) {
    const [above, row] = [rows[i - 1], [i]];
    for (let j = 1; j <= b.length; j++) {
      row[j] = Math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + Number(a[i - 1] !== b[j - 1]));
      const isSwap = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      if (isSwap) row[j] = Math.min(row[j], rows[i - 2][j - 2] + 1);
    }
    rows.push(row);
  }
  return rows[a.length][b.length];
}

/**
 * The end of a message about an unknown name: `; did you mean "AGE"?`, or nothing if no candidate is near.
 * It shows a candidate, so pass only those that the reader may know of.
 */
export function didYouMean(name: string, candidates: Iterable<string>): string {
  const wanted = withoutSpelling(name);
  let allowedSlips =
    wanted.length < MIN_LENGTH_FOR_A_SLIP
      ? 0
      : Math.min(MAX_SLIPS, Math.ceil(wanted.length / CHARACTERS_PER_SLIP));
  let nearest: string | undefined;
  let steps = 0;
  for (const candidate of candidates) {
    const plain = withoutSpelling(candidate);
    if (candidate === name || Math.abs(plain.length - wanted.length) > allowedSlips) continue;
    steps += plain.length * wanted.length;
    if (steps > MAX_SEARCH_STEPS) break;
    const slips = slipsBetween(wanted, plain);
    if (slips > allowedSlips) continue;
    nearest = candidate;
    allowedSlips = slips - 1;
  }
  return nearest === undefined ? '' : `; did you mean ${JSON.stringify(nearest)}?`;
}
