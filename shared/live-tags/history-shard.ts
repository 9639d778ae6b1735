/**
 * One shard's part of a live tag's history: a sectioned file with a key index, and a run of days for each subject.
 *
 *     starts   [ 0 │ 2 │ 3 ]            by row; the last is the end
 *     days     [ 20571 20574 │ 20574 ]  local days since 1970, each once in a run
 *     values   [   3     1   │   8   ]
 */
import type { ShardId } from '../layout.ts';
import { KeyIndex } from '../storage/key-index.ts';
import { inRowRanges, inTurn, type PickedRows, pickRowsOf } from '../storage/pick-rows.ts';
import {
  type FileFormat,
  locateDirectory,
  type Section,
  SectionWriter,
  verified,
  viewAs,
} from '../storage/sectioned-file.ts';
import { filesFor, shardFile } from '../storage/shard-files.ts';
import type { Store } from '../storage/store.ts';

const FORMAT: FileFormat = { name: "live tag's history", magic: 'WHIS', version: 1 };

export interface HistoryShard {
  index: KeyIndex;
  starts: Uint32Array;
  days: Int32Array;
  values: Float64Array;
}

export function encodeHistoryShard({ index, starts, days, values }: HistoryShard): Buffer {
  const writer = new SectionWriter(FORMAT);
  const arrays = Object.entries({ ...index.arrays, starts, days, values });
  writer.finish(Object.fromEntries(arrays.map(([name, array]) => [name, writer.add(array)])));
  return Buffer.concat(writer.take());
}

export function decodeHistoryShard(file: Buffer): HistoryShard {
  const read = (section: Section): Buffer =>
    verified(FORMAT, section, file.subarray(section.offset, section.offset + section.length));
  const at: Record<string, Section> = JSON.parse(
    String(read(locateDirectory(FORMAT, file, file, file.length))),
  );
  return {
    index: new KeyIndex({
      slots: viewAs(Uint32Array, read(at.slots)),
      keys: viewAs(Float64Array, read(at.keys)),
      text: read(at.text),
    }),
    starts: viewAs(Uint32Array, read(at.starts)),
    days: viewAs(Int32Array, read(at.days)),
    values: viewAs(Float64Array, read(at.values)),
  };
}

/** The runs of the rows that were picked from the indexes of `sources`. */
export async function pickHistory(
  sources: readonly HistoryShard[],
  { index, rows }: PickedRows,
): Promise<HistoryShard> {
  const starts = new Uint32Array(index.size + 1);
  let filled = 0;
  for (const [at, old] of sources.entries()) {
    for (const row of rows[at]) starts[++filled] = starts[filled - 1] + old.starts[row + 1] - old.starts[row];
  }
  const [days, values] = [new Int32Array(starts[filled]), new Float64Array(starts[filled])];
  let place = 0;
  for (const [at, old] of sources.entries()) {
    await inRowRanges(rows[at].length, (from, to) => {
      for (const row of rows[at].subarray(from, to)) {
        for (let oldPlace = old.starts[row]; oldPlace < old.starts[row + 1]; oldPlace++, place++) {
          days[place] = old.days[oldPlace];
          values[place] = old.values[oldPlace];
        }
      }
    });
  }
  return { index, starts, days, values };
}

/** The directory may be cut for any of the cluster's layouts. */
export async function openHistoryShard(
  store: Store,
  directory: string,
  shard: ShardId,
): Promise<HistoryShard> {
  const stored = filesFor(directory, shard);
  const read = async ({ index }: ShardId): Promise<HistoryShard> =>
    decodeHistoryShard(await store.read(shardFile(directory, index)));
  if (stored[0].shardCount === shard.shardCount) return read(shard);
  return inTurn(await store.size(shardFile(directory, stored[0].index)), async () => {
    const sources = await Promise.all(stored.map(read));
    const indexes = sources.map(({ index }) => index);
    return pickHistory(sources, await pickRowsOf(shard, indexes));
  });
}
