import { z } from 'zod';
import { ambiguityOf } from '../../../shared/geo/antimeridian.ts';
import type { Area } from '../../../shared/geo/area.ts';
import type { CellPositions } from '../../../shared/geo/region.ts';
import { fenceBody } from '../../../shared/model/fence.ts';
import { id } from '../../../shared/model/primitives.ts';
import { warnings } from '../../http/api.ts';
import type { FenceRow } from './changes.ts';
import { cellCountOf } from './fence-grants.ts';

const MAX_NAMED_CELLS = 5;

export const fenceView = z.object({
  id,
  ...fenceBody.shape,
  cellCount: z.int().describe('How many cells of the present table it holds'),
  warnings,
});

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

export function viewFence(
  { id, body, area, refusal }: FenceRow,
  cells: CellPositions,
): z.infer<typeof fenceView> {
  const cellCount = cellCountOf(area, cells);
  const forbidden = refusal === null ? [] : [`the fence cannot be used, as it ${refusal}`];
  return { id, ...body, cellCount, warnings: [...forbidden, ...warningsOf(area, cellCount, cells)] };
}
