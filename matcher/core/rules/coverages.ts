import type { CellTable } from '../../../shared/cells/cell-table.ts';
import type { FenceConfig } from '../../../shared/config/change.ts';
import { compileRegion, type Region } from '../../../shared/geo/region.ts';
import { Coverage } from './coverage.ts';
import type { Fence } from './fence-lists.ts';
import { findUse, type UsesOfFence } from './fence-uses.ts';
import type { RuleBook } from './rule-book.ts';

/** Only a cache. It lets a region go once the book has no use of its fence, and spares one that comes straight back. */
const compiled = new WeakMap<UsesOfFence, { config: FenceConfig; cells: CellTable; region: Region }>();

function regionOf(uses: UsesOfFence, config: FenceConfig, cells: CellTable): Region {
  const known = compiled.get(uses);
  if (known?.config === config && known.cells === cells) return known.region;
  const region = compileRegion(config.area, cells);
  compiled.set(uses, { config, cells, region });
  return region;
}

/** Which config, and how far beyond it the shard has looked. See `findUse`. */
export interface Outlook {
  readonly number: number;
  readonly foreseenThrough: number;
}

/** Each source's coverage at one config. A fence that nothing uses is in none, and is never compiled. */
export class Coverages {
  readonly cells: CellTable;
  readonly outlook: Outlook;
  private readonly bySource = new Map<string, Coverage>();
  private readonly empty: Coverage;

  /** A source whose fences are as in `earlier` keeps the very same coverage. */
  constructor(book: RuleBook, outlook: Outlook, cells: CellTable, earlier?: Coverages) {
    const reusable = earlier?.cells === cells ? earlier : undefined;
    this.cells = cells;
    this.outlook = outlook;
    this.empty = reusable?.empty ?? new Coverage(cells, []);
    for (const [sourceId, byFence] of book.fenceUses.all()) {
      const old = reusable?.of(sourceId);
      const fences: Fence[] = [];
      for (const [key, uses] of byFence) {
        const use = findUse(uses, outlook.number, outlook.foreseenThrough);
        const config = use && book.entities.fence.at(key, outlook.number);
        if (use === undefined || config === undefined) continue;
        const number = book.fenceNumbers.of(config.serial);
        const known = old?.fences.get(number);
        const isSame = known?.config === config && known.use === use;
        fences.push(isSame ? known : { config, number, use, region: regionOf(uses, config, cells) });
      }
      if (fences.length === 0) continue;
      const isUnchanged =
        old?.fences.size === fences.length && fences.every((fence) => old.fences.get(fence.number) === fence);
      this.bySource.set(sourceId, isUnchanged ? old : new Coverage(cells, fences));
    }
  }

  of(sourceId: string): Coverage {
    return this.bySource.get(sourceId) ?? this.empty;
  }
}
