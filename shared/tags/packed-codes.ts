/**
 * Small whole numbers, each in the fewest bits that the largest needs, lowest bit first:
 *
 *     5 bits   word 0: [ gg fffff eeeee ddddd ccccc bbbbb aaaaa ]   word 1: [ … hhhhh ggg ]
 *
 * A spare word at the end lets a reader take two words without checking where it is.
 */
export const MAX_CODE = 2 ** 32 - 1;

export function bitsFor(largestCode: number): number {
  return Math.max(1, 32 - Math.clz32(largestCode));
}

export function packCodes(codes: Uint32Array, bits: number): Uint32Array {
  const words = new Uint32Array(Math.ceil((codes.length * bits) / 32) + 1);
  for (let row = 0; row < codes.length; row++) {
    const position = row * bits;
    const shift = position & 31;
    words[position >>> 5] |= codes[row] << shift;
    if (shift + bits > 32) words[(position >>> 5) + 1] |= codes[row] >>> (32 - shift);
  }
  return words;
}

export function codeAt(words: Uint32Array, bits: number, row: number): number {
  const position = row * bits;
  const shift = position & 31;
  // Shifted in two steps, as JavaScript takes a shift by 32 for one by 0.
  const high = (words[(position >>> 5) + 1] << 1) << (31 - shift);
  return (((words[position >>> 5] >>> shift) | high) & (-1 >>> (32 - bits))) >>> 0;
}
