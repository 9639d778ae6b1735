import { InputError } from '../shared/input-error.ts';
import { GrowingBytes } from '../shared/storage/growing-bytes.ts';
import { bitsFor, MAX_CODE, packCodes } from '../shared/tags/packed-codes.ts';
import type { ColumnEncoding } from '../shared/tags/shard-format.ts';

const MAX_DIVISOR = 1e6;
const MAX_NUMBER_ENTRIES = 4096;
/** Past these, a text is stored again instead of being looked up, so that a column of unique texts fits memory. */
const MAX_SHARED_TEXTS = 2 ** 19;
const MAX_SHARED_BYTES = 2 ** 25;
const MAX_TEXT_BYTES = 2 ** 30;

export interface EncodedColumn {
  encoding: ColumnEncoding;
  arrays: ArrayBufferView[];
}

const sizeOf = ({ arrays }: EncodedColumn): number =>
  arrays.reduce((sum, array) => sum + array.byteLength, 0);

/** For ages, counts and amounts: whole numbers, once a power of ten is taken out. */
function asScaled(values: Float64Array): EncodedColumn | undefined {
  let divisor = 1;
  let min = Infinity;
  let max = -Infinity;
  for (let row = 0; row < values.length; row++) {
    const value = values[row];
    if (Number.isNaN(value)) continue;
    while (Math.round(value * divisor) / divisor !== value) {
      divisor *= 10;
      if (divisor > MAX_DIVISOR) return undefined;
    }
    if (value < min) min = value;
    if (value > max) max = value;
  }
  const base = Math.round(min * divisor) - 1;
  const largestCode = Math.round(max * divisor) - base;
  if (!Number.isSafeInteger(base) || largestCode > MAX_CODE) return undefined;

  const codes = new Uint32Array(values.length);
  for (let row = 0; row < values.length; row++) {
    if (Number.isNaN(values[row])) continue;
    codes[row] = Math.round(values[row] * divisor) - base;
    if (codes[row] === 0 || (base + codes[row]) / divisor !== values[row]) return undefined;
  }
  const bits = bitsFor(largestCode);
  return { encoding: { kind: 'scaled', bits, base, divisor }, arrays: [packCodes(codes, bits)] };
}

/** For a few values that lie far apart, such as prices or postal codes. */
function asDictionary(values: Float64Array): EncodedColumn | undefined {
  const codeOf = new Map<number, number>();
  const codes = new Uint32Array(values.length);
  for (let row = 0; row < values.length; row++) {
    if (Number.isNaN(values[row])) continue;
    let code = codeOf.get(values[row]);
    if (code === undefined) {
      code = codeOf.size + 1;
      if (code > MAX_NUMBER_ENTRIES) return undefined;
      codeOf.set(values[row], code);
    }
    codes[row] = code;
  }
  const bits = bitsFor(codeOf.size);
  const arrays = [packCodes(codes, bits), Float64Array.from(codeOf.keys())];
  return { encoding: { kind: 'numbers', bits }, arrays };
}

/** Takes the smallest encoding that gives every value back exactly. NaN is a missing tag. */
export function encodeNumbers(values: Float64Array): EncodedColumn {
  const scaled = asScaled(values);
  if (scaled?.encoding.kind === 'scaled' && scaled.encoding.bits <= bitsFor(MAX_NUMBER_ENTRIES - 1))
    return scaled;
  let best: EncodedColumn = { encoding: { kind: 'doubles' }, arrays: [values] };
  for (const other of [scaled, asDictionary(values)]) if (other && sizeOf(other) < sizeOf(best)) best = other;
  return best;
}

/** The texts of one column in one shard. Codes start at 1. */
export class TextDictionary {
  readonly #name: string;
  readonly #codes = new Map<string, number>();
  readonly #offsets = new GrowingBytes();
  readonly #utf8 = new GrowingBytes();
  #size = 0;

  constructor(name: string) {
    this.#name = name;
    this.#addOffset();
  }

  /** Equal texts mostly get one code, but may get two: compare by `textOf`. */
  codeOf(text: string): number {
    const known = this.#codes.get(text);
    if (known !== undefined) return known;
    const utf8 = this.#utf8;
    // One spelling of each accent, which macOS and the rest write differently.
    const normal = text.normalize();
    utf8.reserve(normal.length * 3);
    utf8.length += utf8.buffer.write(normal, utf8.length, normal.length * 3);
    if (utf8.length > MAX_TEXT_BYTES) {
      throw new InputError(`the values of ${JSON.stringify(this.#name)} take over 1 GiB in one shard`);
    }
    this.#addOffset();
    this.#size++;
    if (this.#size <= MAX_SHARED_TEXTS && utf8.length <= MAX_SHARED_BYTES) this.#codes.set(text, this.#size);
    return this.#size;
  }

  textOf(code: number): string {
    const offsetAt = (index: number): number => this.#offsets.buffer.readUInt32LE(index * 4);
    return this.#utf8.buffer.toString('utf8', offsetAt(code - 1), offsetAt(code));
  }

  get bits(): number {
    return bitsFor(this.#size);
  }

  encode(codes: Uint32Array): EncodedColumn {
    const { bits } = this;
    const arrays = [packCodes(codes, bits), this.#offsets.filled, this.#utf8.filled];
    return { encoding: { kind: 'texts', bits }, arrays };
  }

  #addOffset(): void {
    this.#offsets.reserve(4);
    this.#offsets.length = this.#offsets.buffer.writeUInt32LE(this.#utf8.length, this.#offsets.length);
  }
}
