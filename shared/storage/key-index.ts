/**
 * Finds the row of a key, in three flat arrays that are stored as they are: 13⅓ bytes a key, and a text key's text.
 *
 *     slots  [ 0 │ f·2 │ 0 │ f·1 │ … ]   open addressing, ¾ full: 6 bits of the hash, then row + 1
 *     keys   [ 113900000001 │ -5 │ … ]   by row: a number key itself, or where a text key is, below zero
 *     text   [ a b - 1 … ]               a byte for each UTF-16 unit under 255; else 255 and the unit
 *                                        (a long key of hex digits in one case, such as a hash: two to a byte)
 *
 * Keys are compared in full, so an answer is exact. The hash bits in a slot only save visits to `keys`.
 * A `Map` takes over ten times the memory, has to be built on loading, and stalls the collector.
 */
import { EMPTY_TEXT_HASH, hashSubject, hashUnit, mix32, type SubjectKey } from '../subject.ts';
import { GrowingBytes } from './growing-bytes.ts';

const ROW_BITS = 26;
const ROW_MASK = 2 ** ROW_BITS - 1;
export const MAX_KEYS = ROW_MASK;
/** A text key is stored as -(1 + offset × SHAPES + its shape): its length, plus where its alphabet's shapes start. */
const SHAPES = 1024;
const LOWER_HEX = 512;
const UPPER_HEX = 768;
const HEX_LENGTHS = 256;
const IS_LOWER_HEX = /^[\da-f]{16,255}$/;
const IS_UPPER_HEX = /^[\dA-F]{16,255}$/;
const WIDE = 255;

export interface KeyArrays {
  slots: Uint32Array;
  keys: Float64Array;
  text: Uint8Array;
}

/** Mixed again, as all keys of one shard share their hash's high bits. */
const hashOf = (key: SubjectKey): number => mix32(hashSubject(key));

const startOf = (stored: number): number => Math.floor((-stored - 1) / SHAPES);
const shapeOf = (stored: number): number => -stored - 1 - startOf(stored) * SHAPES;

const alphabetOf = (shape: number): string => (shape < UPPER_HEX ? '0123456789abcdef' : '0123456789ABCDEF');
const nibbleAt = (text: Uint8Array, start: number, i: number): number =>
  (text[start + (i >> 1)] >> (i & 1 ? 0 : 4)) & 15;

function isHexKey(text: Uint8Array, start: number, shape: number, key: string): boolean {
  if (shape % HEX_LENGTHS !== key.length) return false;
  const alphabet = alphabetOf(shape);
  for (let i = 0; i < key.length; i++) {
    if (alphabet.charCodeAt(nibbleAt(text, start, i)) !== key.charCodeAt(i)) return false;
  }
  return true;
}

function isTextKey(stored: number, text: Uint8Array, key: string): boolean {
  if (stored >= 0) return false;
  let at = startOf(stored);
  const shape = shapeOf(stored);
  if (shape >= LOWER_HEX) return isHexKey(text, at, shape, key);
  if (shape !== key.length) return false;
  for (let i = 0; i < key.length; i++) {
    let unit = text[at++];
    if (unit === WIDE) unit = text[at++] | (text[at++] << 8);
    if (unit !== key.charCodeAt(i)) return false;
  }
  return true;
}

/** The slot that holds `key`, or else the empty one where it would go. */
function slotOf({ slots, keys, text }: KeyArrays, key: SubjectKey, hash: number): number {
  const mark = hash << ROW_BITS;
  let slot = Math.floor((hash / 2 ** 32) * slots.length);
  for (let entry = slots[slot]; entry !== 0; entry = slots[slot]) {
    if ((entry & ~ROW_MASK) === mark) {
      const stored = keys[(entry & ROW_MASK) - 1];
      if (typeof key === 'number' ? stored === key : isTextKey(stored, text, key)) break;
    }
    if (++slot === slots.length) slot = 0;
  }
  return slot;
}

export class KeyIndex {
  readonly arrays: KeyArrays;

  constructor(arrays: KeyArrays) {
    this.arrays = arrays;
  }

  get size(): number {
    return this.arrays.keys.length;
  }

  /** -1 if the key is absent. */
  rowOf(key: SubjectKey): number {
    return (this.arrays.slots[slotOf(this.arrays, key, hashOf(key))] & ROW_MASK) - 1;
  }

  keyAt(row: number): SubjectKey {
    const { keys, text } = this.arrays;
    if (keys[row] >= 0) return keys[row];
    const start = startOf(keys[row]);
    const shape = shapeOf(keys[row]);
    let key = '';
    if (shape >= LOWER_HEX) {
      while (key.length < shape % HEX_LENGTHS) key += alphabetOf(shape)[nibbleAt(text, start, key.length)];
      return key;
    }
    for (let at = start; key.length < shape; ) {
      const unit = text[at++];
      key += String.fromCharCode(unit === WIDE ? text[at++] | (text[at++] << 8) : unit);
    }
    return key;
  }

  /** The same as `hashSubject(keyAt(row))`. It makes no string of a text key, which would take most of the time. */
  hashAt(row: number): number {
    const { keys, text } = this.arrays;
    if (keys[row] >= 0) return hashSubject(keys[row]);
    const start = startOf(keys[row]);
    const shape = shapeOf(keys[row]);
    let hash = EMPTY_TEXT_HASH;
    if (shape >= LOWER_HEX) {
      const alphabet = alphabetOf(shape);
      for (let i = 0; i < shape % HEX_LENGTHS; i++)
        hash = hashUnit(hash, alphabet.charCodeAt(nibbleAt(text, start, i)));
      return mix32(hash);
    }
    for (let i = 0, at = start; i < shape; i++) {
      const unit = text[at++];
      hash = hashUnit(hash, unit === WIDE ? text[at++] | (text[at++] << 8) : unit);
    }
    return mix32(hash);
  }
}

export class KeyIndexBuilder {
  size = 0;
  readonly #arrays: KeyArrays;
  readonly #text = new GrowingBytes();

  constructor(capacity: number) {
    if (capacity > MAX_KEYS) throw new RangeError(`an index holds at most ${MAX_KEYS} keys`);
    const slots = new Uint32Array(Math.floor(capacity / 0.75) + 1);
    this.#arrays = { slots, keys: new Float64Array(capacity), text: this.#text.buffer };
  }

  /** The key's row: the next one if the key is new. */
  add(key: SubjectKey): number {
    const { slots, keys } = this.#arrays;
    const hash = hashOf(key);
    const slot = slotOf(this.#arrays, key, hash);
    if (slots[slot] !== 0) return (slots[slot] & ROW_MASK) - 1;
    if (this.size === keys.length) throw new RangeError('the index is full');
    keys[this.size] = typeof key === 'number' ? key : this.#addText(key);
    slots[slot] = (hash << ROW_BITS) | (this.size + 1);
    return this.size++;
  }

  /** Gives the next row to a key of another index, without decoding it. The key must be new here. */
  copy(source: KeyIndex, row: number): void {
    const { slots, keys } = this.#arrays;
    if (this.size === keys.length) throw new RangeError('the index is full');
    const hash = mix32(source.hashAt(row));
    // No key equals NaN, so this finds the first empty slot.
    slots[slotOf(this.#arrays, NaN, hash)] = (hash << ROW_BITS) | (this.size + 1);
    const stored = source.arrays.keys[row];
    keys[this.size++] = stored >= 0 ? stored : this.#copyText(stored, source.arrays.text);
  }

  finish(): KeyIndex {
    const { slots, keys } = this.#arrays;
    return new KeyIndex({ slots, keys: keys.subarray(0, this.size), text: this.#text.filled });
  }

  #copyText(stored: number, from: Uint8Array): number {
    const start = startOf(stored);
    const shape = shapeOf(stored);
    let end = start;
    if (shape >= LOWER_HEX) end += Math.ceil((shape % HEX_LENGTHS) / 2);
    else for (let i = 0; i < shape; i++) end += from[end] === WIDE ? 3 : 1;
    const text = this.#text;
    const copied = -(1 + text.length * SHAPES + shape);
    text.reserve(end - start);
    this.#arrays.text = text.buffer;
    for (let at = start; at < end; at++) text.buffer[text.length++] = from[at];
    return copied;
  }

  #addText(key: string): number {
    if (key.length >= LOWER_HEX) throw new RangeError(`a key has at most ${LOWER_HEX - 1} characters`);
    const text = this.#text;
    const alphabet = IS_LOWER_HEX.test(key) ? LOWER_HEX : IS_UPPER_HEX.test(key) ? UPPER_HEX : 0;
    const stored = -(1 + text.length * SHAPES + alphabet + key.length);
    text.reserve(key.length * 3);
    this.#arrays.text = text.buffer;
    if (alphabet !== 0) {
      text.length += text.buffer.write(key.length % 2 ? `${key}0` : key, text.length, 'hex');
      return stored;
    }
    for (let i = 0; i < key.length; i++) {
      const unit = key.charCodeAt(i);
      text.buffer[text.length++] = Math.min(unit, WIDE);
      if (unit >= WIDE) text.length = text.buffer.writeUInt16LE(unit, text.length);
    }
    return stored;
  }
}
