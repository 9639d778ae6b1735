import { z } from 'zod';
import type { CellTable } from '../../../shared/cells/cell-table.ts';

const MAX_CELLS_LISTED = 20_000;

export const cellsView = z.object({
  count: z.int(),
  items: z
    .array(z.object({ id: z.string(), lon: z.number(), lat: z.number() }))
    .describe(`An even sample of ${MAX_CELLS_LISTED}, if there are more`),
});

export function cellsIn(table: CellTable, isWanted: (index: number) => boolean): z.infer<typeof cellsView> {
  const indexes: number[] = [];
  for (let index = 0; index < table.size; index++) if (isWanted(index)) indexes.push(index);
  const length = Math.min(indexes.length, MAX_CELLS_LISTED);
  const items = Array.from({ length }, (_, rank) => {
    const index = indexes[Math.floor((rank * indexes.length) / length)];
    return { id: table.idAt(index), lon: table.lons[index], lat: table.lats[index] };
  });
  return { count: indexes.length, items };
}
