import { type Area, storedArea } from '../../../shared/geo/area.ts';
import { type CellPositions, liesWithin } from '../../../shared/geo/region.ts';
import type { FenceGrants } from './grounds.ts';

/** Says why the grants forbid a fence, or null if they allow it. The cells are counted only if that matters. */
export type FenceJudge = (area: Area, countCells: () => number) => string | null;

export function fenceJudge(grants: FenceGrants, cells: CellPositions): FenceJudge {
  const { minFenceCells = 0 } = grants;
  const granted = grants.area && storedArea(grants.area);
  return (area, countCells) => {
    // The area comes first, or the count would tell of cells outside it.
    if (granted && !liesWithin(area, granted, cells)) return 'does not lie within the granted area';
    if (minFenceCells === 0) return null;
    const count = countCells();
    return count < minFenceCells
      ? `holds too few cells: ${count}, and minFenceCells is ${minFenceCells}`
      : null;
  };
}
