/** What is worked out from a fence's geometry once for each cell table, and stored beside it. */
import { ambiguityOf } from '../../../shared/geo/antimeridian.ts';
import type { Area } from '../../../shared/geo/area.ts';
import { type CellPositions, compileRegion, countCells } from '../../../shared/geo/region.ts';
import { type Footprint, footprintOf } from '../../access/quotas/footprint.ts';

const MAX_NAMED_CELLS = 5;

export interface FenceFacts {
  cellCount: number;
  /** A circle has one, and a list has one for each cell. */
  vertexCount: number;
  footprint: Footprint;
  warnings: string[];
}

export function factsOf(area: Area, cells: CellPositions): FenceFacts {
  const region = compileRegion(area, cells);
  const cellCount = countCells(region, cells);
  const warnings = [...warningsOf(area, cellCount, cells)];
  return {
    cellCount,
    vertexCount: vertexCountOf(area),
    footprint: footprintOf(region.boxes, cellCount, cells.size),
    warnings,
  };
}

function vertexCountOf(area: Area): number {
  if (area.kind === 'polygons') return area.polygons.flat().reduce((sum, ring) => sum + ring.length / 2, 0);
  return area.kind === 'cells' ? area.cells.length : 1;
}

export function* warningsOf(area: Area, cellCount: number, cells: CellPositions): Generator<string> {
  // Only a fence that an earlier version accepted can have one.
  const ambiguity =
    area.kind === 'polygons' ? area.polygons.flat().map(ambiguityOf).find(Boolean) : undefined;
  if (ambiguity) yield `the fence is read the short way over the antimeridian. ${ambiguity}`;
  if (cells.size === 0) {
    yield 'the fence holds no cell, as no cell table is loaded: only events with lon and lat can fall in it';
    return;
  }
  if (cellCount === 0) {
    yield 'the fence holds no cell: check crs and the order of lon and lat, or widen it with bufferMeters';
  }
  const unknown = area.kind === 'cells' ? area.cells.filter((cell) => cells.indexOf(cell) < 0) : [];
  if (unknown.length > 0) {
    const named = unknown.slice(0, MAX_NAMED_CELLS).map((cell) => JSON.stringify(cell));
    yield `the cell table lacks ${unknown.length} of the listed cells, such as ${named.join(', ')}`;
  }
}
