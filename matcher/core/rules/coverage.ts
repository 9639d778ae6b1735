/**
 * Which fences hold a position, for one set of fences and one cell table.
 *
 * A cell's fences are worked out when an event first names the cell, and remembered. So fence work grows with
 * cells, not events, and a huge new fence costs no pause. An edit keeps what is known of cells far from it.
 */
import type { CellTable } from '../../../shared/cells/cell-table.ts';
import type { FenceConfig } from '../../../shared/config/change.ts';
import { compileRegion, type Region } from '../../../shared/geo/region.ts';
import { withRoomFor } from '../state/columns.ts';
import type { FenceNumbers } from './fence-numbers.ts';
import { RegionIndex } from './region-index.ts';

export interface Fence {
  readonly config: FenceConfig;
  /** See `FenceNumbers`. */
  readonly number: number;
  readonly region: Region;
}

/** Past this many boxes, testing every cell against them costs more than forgetting the cells. */
const MAX_BOXES_TO_TRACK = 16;
const NOT_YET = 0;

export class Coverage {
  readonly cells: CellTable;
  /** By fence number, as are the two that follow. One that has not changed is the same object as before. */
  readonly fences = new Map<number, Fence>();
  readonly graceMs: Int32Array;
  readonly silenceMs: Int32Array;
  /** Lists of fences, end to end: a count, then that many fence numbers. Replaced when it grows. */
  lists = new Int32Array(0);
  private listsEnd = 1;
  private readonly listOfCell: Int32Array;
  private readonly index: RegionIndex<Fence>;

  constructor(cells: CellTable, configs: Iterable<FenceConfig>, numbers: FenceNumbers, earlier?: Coverage) {
    const reusable = earlier?.cells === cells ? earlier : undefined;
    this.cells = cells;
    this.graceMs = new Int32Array(numbers.end);
    this.silenceMs = new Int32Array(numbers.end);
    for (const config of configs) {
      const number = numbers.of(config.serial);
      const known = reusable?.fences.get(number);
      const fence =
        known?.config === config ? known : { config, number, region: compileRegion(config.area, cells) };
      this.fences.set(number, fence);
      this.graceMs[number] = config.graceSeconds * 1000;
      this.silenceMs[number] = config.silenceSeconds * 1000;
    }
    this.index = new RegionIndex([...this.fences.values()].map((fence) => [fence, fence.region] as const));
    this.listOfCell = new Int32Array(cells.size);
    if (reusable !== undefined) this.inheritCells(reusable);
  }

  /** Where in `lists` the cell's fences are. */
  atCell(cell: number): number {
    if (this.listOfCell[cell] === NOT_YET) {
      this.listOfCell[cell] = this.search(this.cells.lons[cell], this.cells.lats[cell], cell);
      this.listsEnd += 1 + this.lists[this.listsEnd];
    }
    return this.listOfCell[cell];
  }

  /** Where in `lists` the point's fences are, until the next look-up. */
  atPoint(lon: number, lat: number): number {
    return this.search(lon, lat, -1);
  }

  includes(list: number, fence: number): boolean {
    const { lists } = this;
    for (let at = list + lists[list]; at > list; at--) if (lists[at] === fence) return true;
    return false;
  }

  isOf(cells: CellTable, configs: readonly FenceConfig[]): boolean {
    const own = new Set([...this.fences.values()].map(({ config }) => config));
    return (
      cells === this.cells &&
      configs.length === this.fences.size &&
      configs.every((config) => own.has(config))
    );
  }

  /** This coverage's fences that `other` lacks, or has in another version. */
  fencesNotIn(other: Coverage): Fence[] {
    return [...this.fences.values()].filter(
      (fence) => other.cells !== this.cells || other.fences.get(fence.number)?.config !== fence.config,
    );
  }

  /** Writes the list just past the last. It is in order of serial, which is the same in every matcher. */
  private search(lon: number, lat: number, cell: number): number {
    const fences = this.index.containing(lon, lat, cell).sort((a, b) => a.config.serial - b.config.serial);
    const list = this.listsEnd;
    this.lists = withRoomFor(this.lists, list + fences.length);
    this.lists[list] = fences.length;
    for (let i = 0; i < fences.length; i++) this.lists[list + 1 + i] = fences[i].number;
    return list;
  }

  private inheritCells(earlier: Coverage): void {
    const changed = [...this.fencesNotIn(earlier), ...earlier.fencesNotIn(this)];
    const boxes = changed.flatMap((fence) => fence.region.boxes);
    if (boxes.length > MAX_BOXES_TO_TRACK) return;
    const { lons, lats } = this.cells;
    const isNear = (cell: number): boolean =>
      boxes.some(
        ({ minLon, minLat, maxLon, maxLat }) =>
          lons[cell] >= minLon && lons[cell] <= maxLon && lats[cell] >= minLat && lats[cell] <= maxLat,
      );
    this.lists = new Int32Array(earlier.listsEnd);
    for (let cell = 0; cell < lons.length; cell++) {
      const list = earlier.listOfCell[cell];
      if (list === NOT_YET || isNear(cell)) continue;
      this.listOfCell[cell] = this.listsEnd;
      for (let at = list; at <= list + earlier.lists[list]; at++)
        this.lists[this.listsEnd++] = earlier.lists[at];
    }
  }
}
