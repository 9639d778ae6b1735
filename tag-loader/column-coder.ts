import type { Json } from '../shared/json.ts';
import { GrowingBytes } from '../shared/storage/growing-bytes.ts';
import { viewAs } from '../shared/storage/sectioned-file.ts';
import { bitsFor, packCodes } from '../shared/tags/packed-codes.ts';
import { itemTypeOf, type TagType } from '../shared/tags/tag-type.ts';
import { plainNumber, plainSpelling } from './cell-code.ts';
import { type EncodedColumn, encodeNumbers, TextDictionary } from './encode-column.ts';
import type { TagValues } from './tag-values.ts';

/** Past this, a list is stored again instead of being looked up. */
const MAX_SHARED_LISTS = 2 ** 19;

/** Turns one column of one shard into a double for each subject: the value itself, or a code for it. */
export interface ColumnCoder {
  missing: number;
  ofCell(cell: string, tag: TagValues): number;
  /** Of a cell that was coded as a plain number. */
  ofPlain(code: number): number;
  /** Of a value in the version before. */
  ofValue(value: Json): number;
  /** Equal values may get two codes, but are shown alike. */
  show(code: number): string;
  encode(codes: Float64Array): EncodedColumn;
}

function numberCoder(): ColumnCoder {
  return {
    missing: Number.NaN,
    ofCell: (cell, tag) => tag.numberOf(cell),
    ofPlain: plainNumber,
    ofValue: (value) => value as number,
    show: String,
    encode: encodeNumbers,
  };
}

function textCoder(name: string): ColumnCoder {
  const texts = new TextDictionary(name);
  return {
    missing: 0,
    ofCell: (cell, tag) => (tag.marks.isMissingText(cell) ? 0 : texts.codeOf(cell)),
    ofPlain: (code) => texts.codeOf(plainSpelling(code)),
    ofValue: (value) => texts.codeOf(value as string),
    show: (code) => JSON.stringify(texts.textOf(code)),
    encode: (codes) => texts.encode(new Uint32Array(codes)),
  };
}

function append(words: GrowingBytes, word: number): void {
  words.reserve(4);
  words.length = words.buffer.writeUInt32LE(word, words.length);
}

function listCoder(name: string, of: 'string' | 'number'): ColumnCoder {
  const texts = new TextDictionary(name);
  const known = new Map<string, number>();
  const [starts, items] = [new GrowingBytes(), new GrowingBytes()];
  const wordsOf = (bytes: GrowingBytes): Uint32Array => viewAs(Uint32Array, bytes.filled);
  const listCount = (): number => starts.length / 4 - 1;
  append(starts, 0);

  function codeOf(values: Json[]): number {
    if (values.length === 0) return 0;
    const itemCodes = values.map((value) => texts.codeOf(String(value)));
    const key = itemCodes.join();
    const code = known.get(key);
    if (code !== undefined) return code;
    for (const item of itemCodes) append(items, item);
    append(starts, items.length / 4);
    if (known.size < MAX_SHARED_LISTS) known.set(key, listCount());
    return listCount();
  }

  return {
    missing: 0,
    ofCell(cell, tag) {
      const isMissing = (text: string): boolean =>
        of === 'number' ? tag.marks.has(text) : tag.marks.isMissingText(text);
      const items = isMissing(cell) ? [] : tag.itemsOf(cell).filter((item) => !isMissing(item));
      return codeOf(of === 'number' ? items.map((item) => tag.numberOf(item)) : items);
    },
    ofPlain: (code) => codeOf([of === 'number' ? plainNumber(code) : plainSpelling(code)]),
    ofValue: (value) => codeOf(value as Json[]),
    show(code) {
      const list = wordsOf(items).subarray(wordsOf(starts)[code - 1], wordsOf(starts)[code]);
      return JSON.stringify(Array.from(list, (item) => texts.textOf(item)));
    },
    encode(codes) {
      const bits = bitsFor(listCount());
      return {
        encoding: { kind: 'lists', of, bits, itemBits: texts.bits },
        arrays: [
          packCodes(new Uint32Array(codes), bits),
          starts.filled,
          ...texts.encode(wordsOf(items)).arrays,
        ],
      };
    },
  };
}

export function coderFor(name: string, type: TagType): ColumnCoder {
  if (type === 'number') return numberCoder();
  return type === 'string' ? textCoder(name) : listCoder(name, itemTypeOf(type));
}
