const SHORT = /^-?(?:0|[1-9]\d{0,8})(?:\.\d{1,6})?$/;
const DECIMAL = /^-?(0|[1-9]\d*)?(?:\.(\d*))?(e[-+]?\d+)?$/i;
const MAX_PRECISION = 100;

const significant = (digits: string): string => digits.replace(/^0+/, '').replace(/(?<!0)0+$/, '');

/**
 * Whether a decimal can become a number with nothing lost. A leading zero or `+` marks a code, and so does an
 * integer too long for a double to tell from its neighbours.
 */
export function isExactNumber(decimal: string): boolean {
  if (SHORT.test(decimal)) return true;
  const parts = DECIMAL.exec(decimal);
  if (!parts) return false;
  const [, whole = '', fraction, exponent] = parts;
  const value = Math.abs(Number(decimal));
  // No program writes a number as 12E3, which is a hexadecimal code.
  if (fraction === undefined && whole.length > 1 && /^e\d/i.test(exponent ?? '')) return false;
  if (fraction === undefined && exponent === undefined) return Number.isSafeInteger(value);
  const digits = significant(whole + (fraction ?? ''));
  if (!Number.isFinite(value) || digits.length > MAX_PRECISION) return false;
  const digitsOf = (written: string): string => significant(written.replace(/\.|e.*/g, ''));
  // Programs print either the shortest digits that name a double, or a fixed count of them.
  return (
    digits === digitsOf(value.toExponential()) || digits === digitsOf(value.toPrecision(digits.length || 1))
  );
}
