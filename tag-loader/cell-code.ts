/**
 * A cell on its way from the first pass to the second:
 *
 *     0               missing
 *     1 … KEPT - 1    an entry of the column's dictionary
 *     KEPT, LITERAL   see below
 *     above           a plain number: its digits and how many follow the point, which keeps its spelling
 */
export const MISSING = 0;
/** The row says nothing of the tag, so an update keeps its value. */
export const KEPT = 0xfffe;
/** The value is not in the dictionary, and travels as text. */
export const LITERAL = 0xffff;
export const FIRST_PLAIN = 0x10000;

const MAX_DIGITS = 8;
const POWERS = Float64Array.from({ length: MAX_DIGITS }, (_, scale) => Number(`1e${scale}`));
const ZERO = 48;
const POINT = 46;

/** For `12` or, if `takesPoint`, `12.50`: up to 8 digits, with no sign and no leading zero. Otherwise MISSING. */
export function plainCode(text: string, start: number, end: number, takesPoint: boolean): number {
  if (end - start > MAX_DIGITS + 1) return MISSING;
  let digits = 0;
  let point = end;
  for (let at = start; at < end; at++) {
    const char = text.charCodeAt(at);
    if (char >= ZERO && char <= ZERO + 9) digits = digits * 10 + (char - ZERO);
    else if (char === POINT && takesPoint && point === end && at > start && at < end - 1) point = at;
    else return MISSING;
  }
  if (point - start > MAX_DIGITS || (point - start > 1 && text.charCodeAt(start) === ZERO)) return MISSING;
  return FIRST_PLAIN + digits * MAX_DIGITS + (point === end ? 0 : end - point - 1);
}

/** Exact: both operands are, and division rounds as parsing does. */
export const plainNumber = (code: number): number => ((code - FIRST_PLAIN) >> 3) / POWERS[code & 7];

export const plainSpelling = (code: number): string => plainNumber(code).toFixed(code & 7);
