/**
 * Which fences hold a position, for one set of fences and one cell table.
 *
 * A cell's fences are worked out when an event first names the cell, and remembered. So fence work grows with
 * cells, not events, and a huge new fence costs no pause. An edit keeps what is known of cells far from it.
 */
import type { CellTable } from '../../../shared/cells/cell-table.ts';
import { type FenceConfig, ownedKey } from '../../../shared/config/change.ts';
import { compileRegion, type Region } from '../../../shared/geo/region.ts';
import { RegionIndex } from '../../../shared/geo/region-index.ts';
import type { VisitKind } from '../../../shared/model/scenario.ts';
import { fencePlace } from './rule.ts';

export interface Fence {
  readonly config: FenceConfig;
  readonly serial: number;
  readonly region: Region;
  readonly graceMs: number;
  readonly silenceMs: number;
  readonly places: Readonly<Record<VisitKind, string>>;
}

/** Past this many boxes, testing every cell against them costs more than forgetting the cells. */
const MAX_BOXES_TO_TRACK = 16;
const NO_FENCES: readonly Fence[] = [];

export class Coverage {
  readonly cells: CellTable;
  /** By serial. A fence that has not changed is the same object as in the coverage before. */
  readonly fences = new Map<number, Fence>();
  private readonly index: RegionIndex<Fence>;
  private readonly fencesOfCell: (readonly Fence[] | null)[];

  constructor(cells: CellTable, configs: Iterable<FenceConfig>, earlier?: Coverage) {
    const reusable = earlier?.cells === cells ? earlier : undefined;
    this.cells = cells;
    for (const config of configs) {
      const known = reusable?.fences.get(config.serial);
      this.fences.set(config.serial, known?.config === config ? known : compileFence(config, cells));
    }
    this.index = new RegionIndex([...this.fences.values()].map((fence) => [fence, fence.region] as const));
    this.fencesOfCell = (reusable && this.inheritCells(reusable)) ?? new Array(cells.size).fill(null);
  }

  atCell(cell: number): readonly Fence[] {
    this.fencesOfCell[cell] ??= this.search(this.cells.lons[cell], this.cells.lats[cell], cell);
    return this.fencesOfCell[cell];
  }

  atPoint(lon: number, lat: number): readonly Fence[] {
    return this.search(lon, lat, -1);
  }

  isOf(cells: CellTable, configs: readonly FenceConfig[]): boolean {
    return (
      cells === this.cells &&
      configs.length === this.fences.size &&
      configs.every((config) => this.fences.get(config.serial)?.config === config)
    );
  }

  /** This coverage's fences that `other` lacks, or has in another version. */
  fencesNotIn(other: Coverage): Fence[] {
    return [...this.fences.values()].filter(
      (fence) => other.cells !== this.cells || other.fences.get(fence.serial)?.config !== fence.config,
    );
  }

  private search(lon: number, lat: number, cell: number): readonly Fence[] {
    const fences = this.index.containing(lon, lat, cell);
    return fences.length === 0 ? NO_FENCES : fences.sort((a, b) => a.serial - b.serial);
  }

  private inheritCells(earlier: Coverage): (readonly Fence[] | null)[] | undefined {
    const changed = [...this.fencesNotIn(earlier), ...earlier.fencesNotIn(this)];
    const boxes = changed.flatMap((fence) => fence.region.boxes);
    if (boxes.length > MAX_BOXES_TO_TRACK) return undefined;
    const inherited = earlier.fencesOfCell.slice();
    const { lons, lats } = this.cells;
    for (const { minLon, minLat, maxLon, maxLat } of boxes) {
      for (let cell = 0; cell < inherited.length; cell++) {
        if (lons[cell] >= minLon && lons[cell] <= maxLon && lats[cell] >= minLat && lats[cell] <= maxLat) {
          inherited[cell] = null;
        }
      }
    }
    return inherited;
  }
}

function compileFence(config: FenceConfig, cells: CellTable): Fence {
  const key = ownedKey(config.subscriber, config.id);
  return {
    config,
    serial: config.serial,
    region: compileRegion(config.area, cells),
    graceMs: config.graceSeconds * 1000,
    silenceMs: config.silenceSeconds * 1000,
    places: {
      enter: fencePlace('enter', key),
      dwell: fencePlace('dwell', key),
      exit: fencePlace('exit', key),
    },
  };
}
