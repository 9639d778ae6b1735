import { type Area, storedArea } from '../../../shared/geo/area.ts';
import { type CellPositions, compileRegion, countCells, liesWithin } from '../../../shared/geo/region.ts';
import type { Grants } from '../../../shared/model/subscriber.ts';

export function cellCountOf(area: Area, cells: CellPositions): number {
  return cells.size === 0 ? 0 : countCells(compileRegion(area, cells), cells);
}

/** Gives a function that says why the grants forbid a fence, or null if they allow it. */
export function fenceJudge(grants: Grants, cells: CellPositions): (area: Area) => string | null {
  const { minFenceCells = 0 } = grants;
  const granted = grants.area && storedArea(grants.area);
  return (area) => {
    // The area comes first, or the count would tell of cells outside it.
    if (granted && !liesWithin(area, granted, cells)) return 'does not lie within the granted area';
    if (minFenceCells === 0) return null;
    const count = cellCountOf(area, cells);
    return count < minFenceCells
      ? `holds too few cells: ${count}, and minFenceCells is ${minFenceCells}`
      : null;
  };
}
