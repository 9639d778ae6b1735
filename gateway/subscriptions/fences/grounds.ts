import type { Queryable } from '../../../shared/database/database.ts';
import type { Grants } from '../../../shared/model/subscriber.ts';
import type { Store } from '../../../shared/storage/store.ts';
import { writtenArea } from '../../access/subscribers/large-grants.ts';
import { type CellFile, currentCellFile } from '../../feeds/cells/current-cell-table.ts';

export type FenceGrants = Pick<Grants, 'area' | 'minFenceCells'>;

/** All that the verdict on a fence depends on, besides the fence. */
export interface Grounds {
  cells: CellFile;
  /** The JSON of its owner's `FenceGrants`. */
  grants: string;
  /** Short, and the same for the same grounds. */
  digest: string;
}

export async function groundsOf(
  db: Queryable,
  store: Store,
  { area, minFenceCells = 0 }: FenceGrants,
): Promise<Grounds> {
  const [cells, written] = [await currentCellFile(db, store), area && writtenArea(area)];
  return {
    cells,
    grants: `{"minFenceCells":${minFenceCells}${written ? `,"area":${written.json}` : ''}}`,
    digest: [cells.name, minFenceCells, written?.digest].join(' '),
  };
}
