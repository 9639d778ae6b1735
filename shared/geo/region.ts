import type { Area } from './area.ts';
import { type Box, boxAroundBoxes, boxHolds } from './box.ts';
import { type CellPositions, listedCells, Shape } from './shape.ts';

export type { Box } from './box.ts';
export { liesWithin } from './lies-within.ts';
export type { CellPositions } from './shape.ts';

/** An area made ready for queries, against one table of cells. */
export interface Region {
  /** Together they cover all that it contains. */
  readonly boxes: readonly Box[];
  /** `cellIndex` is the place in the table of the cell at that position, or -1 for a bare position. */
  contains(lon: number, lat: number, cellIndex: number): boolean;
}

export function compileRegion(area: Area, cells: CellPositions): Region {
  const shape = new Shape(area, cells);
  const { boxes } = shape;
  if (area.kind !== 'cells') return { boxes, contains: (lon, lat) => shape.contains(lon, lat) };
  const listed = new Set(listedCells(area, cells));
  return { boxes, contains: (lon, lat, cellIndex) => listed.has(cellIndex) || shape.contains(lon, lat) };
}

export function countCells(region: Region, { size, lons, lats }: CellPositions): number {
  const bounds = boxAroundBoxes(region.boxes);
  let count = 0;
  for (let i = 0; i < size; i++) {
    if (boxHolds(bounds, lons[i], lats[i]) && region.contains(lons[i], lats[i], i)) count++;
  }
  return count;
}
