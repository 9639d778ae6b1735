/**
 * A tag shard is a sectioned file: a key index, which gives each subject a row, then each tag's column.
 * Code 0 is a missing tag.
 *
 *     encoding   sections                 value of a row
 *     texts      codes, offsets, UTF-8    the text from offsets[code - 1] to offsets[code]
 *     numbers    codes, doubles           doubles[code - 1]
 *     scaled     codes                    (base + code) / divisor
 *     lists      codes, starts, and a     the texts from starts[code - 1] to starts[code]; numbers are kept as text
 *                column of texts
 *     doubles    doubles                  doubles[row]; NaN is a missing tag
 */
import type { FileFormat, Section } from '../storage/sectioned-file.ts';

export const SHARD_FORMAT: FileFormat = { name: 'tag shard', magic: 'WTAG', version: 1 };

export type ColumnEncoding =
  | { kind: 'texts' | 'numbers'; bits: number }
  | { kind: 'scaled'; bits: number; base: number; divisor: number }
  | { kind: 'lists'; of: 'string' | 'number'; bits: number; itemBits: number }
  | { kind: 'doubles' };

export interface StoredColumn {
  name: string;
  encoding: ColumnEncoding;
  sections: Section[];
}

export interface ShardDirectory {
  shard: number;
  shardCount: number;
  slots: Section;
  keys: Section;
  text: Section;
  columns: StoredColumn[];
}
