import { withRoomFor } from '../state/columns.ts';

const DIGIT_BITS = 11;
const DIGIT_VALUES = 2 ** DIGIT_BITS;
/** Below this, counting digits costs more than comparing. */
const MIN_FOR_RADIX = 128;

const starts = new Int32Array(DIGIT_VALUES + 1);
let other = new Int32Array(0);

/**
 * Sorts `order` in place, a list of indexes into `keys`, by those keys. Equal keys keep their order. Keys are whole
 * numbers from 0 to `maxKey`, so it sorts by digits, in time linear in the list: two passes for an hour of
 * milliseconds.
 */
export function stableOrder(order: Int32Array, keys: Float64Array, maxKey: number): Int32Array {
  if (order.length < MIN_FOR_RADIX) return order.sort((a, b) => keys[a] - keys[b]);
  other = withRoomFor(other, order.length);
  let from = order;
  let to: Int32Array = other.subarray(0, order.length);
  for (let unit = 1; unit <= maxKey; unit *= DIGIT_VALUES) {
    const scale = 1 / unit;
    starts.fill(0);
    for (let i = 0; i < from.length; i++) starts[((keys[from[i]] * scale) & (DIGIT_VALUES - 1)) + 1]++;
    for (let digit = 1; digit < DIGIT_VALUES; digit++) starts[digit] += starts[digit - 1];
    for (let i = 0; i < from.length; i++)
      to[starts[(keys[from[i]] * scale) & (DIGIT_VALUES - 1)]++] = from[i];
    [from, to] = [to, from];
  }
  if (from !== order) order.set(from);
  return order;
}
