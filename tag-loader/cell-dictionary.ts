/**
 * Numbers the first texts of a column, and finds one where it lies in a longer text, with no string made of it.
 *
 *     slots   [ 0 │ h·2 │ 0 │ h·1 │ … ]    open addressing, at most half full: 16 bits of the hash, then the code
 *     units   [ g o l d s i l v e r … ]    code c is from ends[c - 1] to ends[c]
 */
import { mix32 } from '../shared/subject.ts';

export const EMPTY_HASH = 0x811c9dc5 | 0;
export const hashWith = (hash: number, unit: number): number => Math.imul(hash ^ unit, 0x01000193);

const CODE_MASK = 0xffff;
const MAX_ENTRY_LENGTH = 100;

export function hashOf(text: string): number {
  let hash = EMPTY_HASH;
  for (let i = 0; i < text.length; i++) hash = hashWith(hash, text.charCodeAt(i));
  return hash;
}

export class CellDictionary {
  /** By code, from 1. */
  readonly entries: string[] = [''];
  readonly #maxEntries: number;
  readonly #ends: Int32Array;
  #slots = new Int32Array(64);
  #units = new Uint16Array(MAX_ENTRY_LENGTH);

  constructor(maxEntries: number) {
    this.#maxEntries = maxEntries;
    this.#ends = new Int32Array(Math.ceil(maxEntries));
  }

  get isFull(): boolean {
    return this.entries.length >= this.#maxEntries;
  }

  /** The code of `text` from `start` to `end`, or 0. */
  find(text: string, start: number, end: number, hash: number): number {
    const slots = this.#slots;
    const mixed = mix32(hash) | 0;
    for (let slot = mixed & (slots.length - 1); slots[slot] !== 0; slot = (slot + 1) & (slots.length - 1)) {
      if ((slots[slot] ^ mixed) >> 16 !== 0) continue;
      const code = slots[slot] & CODE_MASK;
      let unit = this.#ends[code - 1];
      if (this.#ends[code] - unit !== end - start) continue;
      let at = start;
      while (at < end && this.#units[unit++] === text.charCodeAt(at)) at++;
      if (at === end) return code;
    }
    return 0;
  }

  /** The code for a new text, or 0 if it does not fit. */
  add(text: string): number {
    if (this.isFull || text.length > MAX_ENTRY_LENGTH) return 0;
    // A copy, since a slice keeps alive all the text that it was cut from.
    const code = this.entries.push(structuredClone(text)) - 1;
    const start = this.#ends[code - 1];
    this.#ends[code] = start + text.length;
    if (this.#ends[code] > this.#units.length) {
      const larger = new Uint16Array(this.#units.length * 2);
      larger.set(this.#units);
      this.#units = larger;
    }
    for (let i = 0; i < text.length; i++) this.#units[start + i] = text.charCodeAt(i);
    // It starts small, to stay in the processor's cache.
    if (code * 2 > this.#slots.length) {
      this.#slots = new Int32Array(this.#slots.length * 2);
      for (let earlier = 1; earlier < code; earlier++) this.#place(earlier);
    }
    this.#place(code);
    return code;
  }

  #place(code: number): void {
    const slots = this.#slots;
    const mixed = mix32(hashOf(this.entries[code])) | 0;
    let slot = mixed & (slots.length - 1);
    while (slots[slot] !== 0) slot = (slot + 1) & (slots.length - 1);
    slots[slot] = (mixed & ~CODE_MASK) | code;
  }
}
