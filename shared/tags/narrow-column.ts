/** Cuts a stored column down to some of its rows. Texts and lists that only other rows have are left out too. */
import { inRowRanges } from '../storage/pick-rows.ts';
import { bytesOf, viewAs } from '../storage/sectioned-file.ts';
import { bitsFor, codeAt, packCodes } from './packed-codes.ts';
import type { ColumnEncoding } from './shard-format.ts';

export interface ColumnBytes {
  encoding: ColumnEncoding;
  sections: Buffer[];
}

async function codesAt(rows: Uint32Array, packed: Buffer, bits: number): Promise<Uint32Array> {
  const words = viewAs(Uint32Array, packed);
  const codes = new Uint32Array(rows.length);
  await inRowRanges(rows.length, (from, to) => {
    for (let i = from; i < to; i++) codes[i] = codeAt(words, bits, rows[i]);
  });
  return codes;
}

/** A dictionary's entries are runs, of bytes or of items: entry `code` is from `bounds[code - 1]` to `bounds[code]`. */
interface Runs {
  /** The rows' codes among the entries that are kept, packed. */
  codes: Buffer;
  bits: number;
  bounds: Uint32Array;
  /** Where each of those entries began before. */
  oldStarts: Uint32Array;
}

async function narrowRuns(rows: Uint32Array, [packed, stored]: Buffer[], oldBits: number): Promise<Runs> {
  const oldBounds = viewAs(Uint32Array, stored);
  const codes = await codesAt(rows, packed, oldBits);
  const newCodes = new Uint32Array(oldBounds.length);
  const most = Math.min(rows.length, oldBounds.length - 1);
  const [bounds, oldStarts] = [new Uint32Array(most + 1), new Uint32Array(most)];
  let count = 0;
  await inRowRanges(codes.length, (from, to) => {
    for (let i = from; i < to; i++) {
      const code = codes[i];
      if (code !== 0 && newCodes[code] === 0) {
        oldStarts[count] = oldBounds[code - 1];
        bounds[count + 1] = bounds[count] + oldBounds[code] - oldBounds[code - 1];
        newCodes[code] = ++count;
      }
      codes[i] = newCodes[code];
    }
  });
  const bits = bitsFor(count);
  return { codes: bytesOf(packCodes(codes, bits)), bits, bounds: bounds.slice(0, count + 1), oldStarts };
}

/** Calls `move` with the new and the old place of each byte or item that is kept. */
function moveRuns(
  { bounds, oldStarts }: Runs,
  move: (place: number, oldPlace: number) => void,
): Promise<void> {
  return inRowRanges(bounds.length - 1, (from, to) => {
    for (let run = from; run < to; run++) {
      const shift = oldStarts[run] - bounds[run];
      for (let place = bounds[run]; place < bounds[run + 1]; place++) move(place, place + shift);
    }
  });
}

const totalOf = ({ bounds }: Runs): number => bounds[bounds.length - 1];

async function narrowTexts(
  rows: Uint32Array,
  sections: Buffer[],
  bits: number,
): Promise<{ bits: number; sections: Buffer[] }> {
  const runs = await narrowRuns(rows, sections, bits);
  const [oldUtf8, utf8] = [sections[2], Buffer.alloc(totalOf(runs))];
  await moveRuns(runs, (place, oldPlace) => {
    utf8[place] = oldUtf8[oldPlace];
  });
  return { bits: runs.bits, sections: [runs.codes, bytesOf(runs.bounds), utf8] };
}

/** Row `i` of the result is row `rows[i]` of the column. */
export async function narrowColumn(
  { encoding, sections }: ColumnBytes,
  rows: Uint32Array,
): Promise<ColumnBytes> {
  switch (encoding.kind) {
    case 'texts': {
      const texts = await narrowTexts(rows, sections, encoding.bits);
      return { encoding: { ...encoding, bits: texts.bits }, sections: texts.sections };
    }
    // A dictionary of numbers has a few thousand entries at most.
    case 'numbers':
    case 'scaled': {
      const codes = packCodes(await codesAt(rows, sections[0], encoding.bits), encoding.bits);
      return { encoding, sections: [bytesOf(codes), ...sections.slice(1)] };
    }
    case 'lists': {
      const runs = await narrowRuns(rows, sections, encoding.bits);
      const itemRows = new Uint32Array(totalOf(runs));
      await moveRuns(runs, (place, oldPlace) => {
        itemRows[place] = oldPlace;
      });
      const items = await narrowTexts(itemRows, sections.slice(2), encoding.itemBits);
      return {
        encoding: { ...encoding, bits: runs.bits, itemBits: items.bits },
        sections: [runs.codes, bytesOf(runs.bounds), ...items.sections],
      };
    }
    case 'doubles': {
      const [oldDoubles, doubles] = [viewAs(Float64Array, sections[0]), new Float64Array(rows.length)];
      for (let i = 0; i < rows.length; i++) doubles[i] = oldDoubles[rows[i]];
      return { encoding, sections: [bytesOf(doubles)] };
    }
  }
}
