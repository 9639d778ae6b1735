import type { Json } from '../json.ts';
import { viewAs } from '../storage/sectioned-file.ts';
import { codeAt } from './packed-codes.ts';
import type { ColumnEncoding } from './shard-format.ts';
import type { TagColumn } from './tag-shard.ts';

/** Beyond this many texts, keeping them as strings would cost more than the column itself. */
const MAX_CACHED_TEXTS = 65_536;

function textsOf(offsets: Uint32Array, utf8: Buffer): (code: number) => string {
  const decode = (code: number): string => utf8.toString('utf8', offsets[code - 1], offsets[code]);
  if (offsets.length > MAX_CACHED_TEXTS) return decode;
  const cache = new Array<string | undefined>(offsets.length).fill(undefined);
  return (code) => (cache[code] ??= decode(code));
}

function codedColumn(codes: Buffer, bits: number, meaning: (code: number) => Json): TagColumn {
  const words = viewAs(Uint32Array, codes);
  return {
    codes: { words, bits, meaning },
    valueAt(row) {
      const code = row < 0 ? 0 : codeAt(words, bits, row);
      return code === 0 ? undefined : meaning(code);
    },
  };
}

export function decodeColumn(encoding: ColumnEncoding, sections: Buffer[]): TagColumn {
  switch (encoding.kind) {
    case 'texts':
      return codedColumn(sections[0], encoding.bits, textsOf(viewAs(Uint32Array, sections[1]), sections[2]));
    case 'numbers': {
      const doubles = viewAs(Float64Array, sections[1]);
      return codedColumn(sections[0], encoding.bits, (code) => doubles[code - 1]);
    }
    case 'scaled': {
      const { base, divisor } = encoding;
      return codedColumn(sections[0], encoding.bits, (code) => (base + code) / divisor);
    }
    case 'lists': {
      const starts = viewAs(Uint32Array, sections[1]);
      const items = decodeColumn({ kind: 'texts', bits: encoding.itemBits }, sections.slice(2));
      const convert = encoding.of === 'number' ? Number : String;
      return codedColumn(sections[0], encoding.bits, (code) => {
        const list: Json[] = [];
        for (let item = starts[code - 1]; item < starts[code]; item++)
          list.push(convert(items.valueAt(item)));
        return list;
      });
    }
    case 'doubles': {
      const doubles = viewAs(Float64Array, sections[0]);
      return { valueAt: (row) => (row < 0 || Number.isNaN(doubles[row]) ? undefined : doubles[row]) };
    }
  }
}
