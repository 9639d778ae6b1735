/**
 * One shard's part of a live tag's history: a sectioned file with a key index, and a run of days for each subject.
 *
 *     starts   [ 0 │ 2 │ 3 ]            by row; the last is the end
 *     days     [ 20571 20574 │ 20574 ]  local days since 1970, each once in a run
 *     values   [   3     1   │   8   ]
 */
import { KeyIndex } from '../storage/key-index.ts';
import {
  type FileFormat,
  locateDirectory,
  type Section,
  SectionWriter,
  verified,
  viewAs,
} from '../storage/sectioned-file.ts';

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
