import type { CellPositions } from '../geo/region.ts';
import { KeyIndex, KeyIndexBuilder } from '../storage/key-index.ts';
import {
  type FileFormat,
  locateDirectory,
  type Section,
  SectionWriter,
  verified,
  viewAs,
} from '../storage/sectioned-file.ts';
import { subjectOf, toSubjectKey } from '../subject.ts';

const FORMAT: FileFormat = { name: 'cell table', magic: 'WCEL', version: 1 };

type Directory = Record<'slots' | 'keys' | 'text' | 'lons' | 'lats', Section>;

/** Where each base station is, in WGS 84. Cells are numbered from 0, in the order given. Immutable. */
export class CellTable implements CellPositions {
  static readonly EMPTY: CellTable = CellTable.from([]);

  /** Stands for this table in a cache, without keeping the table alive. */
  readonly identity: object = {};
  readonly size: number;
  readonly lons: Float64Array;
  readonly lats: Float64Array;
  readonly #ids: KeyIndex;

  /** `ids` holds each id as `toSubjectKey` makes it: most are digits too. */
  constructor(ids: KeyIndex, lons: Float64Array, lats: Float64Array) {
    this.size = ids.size;
    this.lons = lons;
    this.lats = lats;
    this.#ids = ids;
  }

  /** An id that is given twice takes its last position. */
  static from(rows: Iterable<[id: string, lon: number, lat: number]>): CellTable {
    const all = [...rows];
    const ids = new KeyIndexBuilder(all.length);
    const lons = new Float64Array(all.length);
    const lats = new Float64Array(all.length);
    for (const [id, lon, lat] of all) {
      const index = ids.add(toSubjectKey(id));
      lons[index] = lon;
      lats[index] = lat;
    }
    return new CellTable(ids.finish(), lons.subarray(0, ids.size), lats.subarray(0, ids.size));
  }

  /** Costs a checksum, and no work for each cell. The table goes on using `bytes`. */
  static decode(bytes: Buffer): CellTable {
    const read = (section: Section): Buffer =>
      verified(FORMAT, section, bytes.subarray(section.offset, section.offset + section.length));
    const directory: Directory = JSON.parse(
      read(locateDirectory(FORMAT, bytes, bytes, bytes.length)).toString(),
    );
    const ids = new KeyIndex({
      slots: viewAs(Uint32Array, read(directory.slots)),
      keys: viewAs(Float64Array, read(directory.keys)),
      text: read(directory.text),
    });
    const lons = viewAs(Float64Array, read(directory.lons));
    return new CellTable(ids, lons, viewAs(Float64Array, read(directory.lats)));
  }

  encode(): Buffer {
    const writer = new SectionWriter(FORMAT);
    const { slots, keys, text } = this.#ids.arrays;
    writer.finish({
      slots: writer.add(slots),
      keys: writer.add(keys),
      text: writer.add(text),
      lons: writer.add(this.lons),
      lats: writer.add(this.lats),
    } satisfies Directory);
    return Buffer.concat(writer.take());
  }

  /** -1 if the cell is unknown. */
  indexOf(id: string): number {
    return this.#ids.rowOf(toSubjectKey(id));
  }

  idAt(index: number): string {
    return subjectOf(this.#ids.keyAt(index));
  }
}
