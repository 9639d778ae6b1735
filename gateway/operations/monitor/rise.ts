/**
 * Whether a backlog rose in both halves of a window, and by at least `least` in all. Positions are mirrored in steps,
 * which makes a sawtooth of it. Measured from the first value, not the trough, a steady rise would come and go.
 */
export function isRising(values: readonly number[], least: number): boolean {
  const half = values.length >> 1;
  const [trough, middle, last] = [
    Math.min(...values.slice(0, half)),
    values[half],
    values[values.length - 1],
  ];
  return trough < middle && middle < last && last - trough >= least;
}
