import { BoxIndex } from '../../../shared/geo/box-index.ts';
import type { Region } from '../../../shared/geo/region.ts';

/** A fixed set of regions. Building one costs little beside compiling them, so a change builds a new one. */
export class RegionIndex<T> {
  private readonly index: BoxIndex<readonly [T, Region]>;

  constructor(entries: readonly (readonly [T, Region])[]) {
    this.index = new BoxIndex(entries.map((entry) => [entry, entry[1].boxes]));
  }

  /** In the order of the entries, once each. */
  containing(lon: number, lat: number, cellIndex: number): T[] {
    const found: T[] = [];
    for (const [value, region] of this.index.at(lon, lat)) {
      if (region.contains(lon, lat, cellIndex)) found.push(value);
    }
    return found;
  }
}
