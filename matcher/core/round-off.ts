/** Decimal amounts should add up as people expect: 0.1 + 0.2 reaches 0.3, and so does 3 × 0.1. */
export function roundOff(value: number): number {
  return Number.isInteger(value) ? value : Number(value.toPrecision(15));
}
