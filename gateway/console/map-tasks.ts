/** It runs in a thread, as it goes through every cell, and a granted area may be as detailed as a fence. */
import { storedArea } from '../../shared/geo/area.ts';
import { compileRegion } from '../../shared/geo/region.ts';
import { cellsIn } from '../feeds/cells/cells-in.ts';
import { tableIn } from '../feeds/cells/current-cell-table.ts';
import { jsonBytes } from '../http/json-bytes.ts';
import type { FenceGrants, Grounds } from '../subscriptions/fences/grounds.ts';

type View = Record<'west' | 'south' | 'east' | 'north', number>;

/** The cells in view, of those where the caller may draw. */
function listCells({ view, grounds }: { view: View; grounds: Grounds }): Uint8Array {
  const { west, south, east, north } = view;
  const [table, { area }] = [tableIn(grounds.cells), JSON.parse(grounds.grants) as FenceGrants];
  const [region, { lons, lats }] = [area && compileRegion(storedArea(area), table), table];
  const isListed = (index: number): boolean =>
    // A box whose west lies east of its east spans the antimeridian.
    (west <= east
      ? lons[index] >= west && lons[index] <= east
      : lons[index] >= west || lons[index] <= east) &&
    lats[index] >= south &&
    lats[index] <= north &&
    (region?.contains(lons[index], lats[index], index) ?? true);
  return jsonBytes(cellsIn(table, isListed));
}

export const TASKS = { url: import.meta.url, functions: { listCells } };
