import { CellTable } from '../../../shared/cells/cell-table.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import type { Store } from '../../../shared/storage/store.ts';

/** A version's file name is unique everywhere, and its content never changes. */
let cached: { file: string; table: Promise<CellTable> } | undefined;

/** The cell table in force, or an empty one. The same version gives the same object. */
export async function currentCellTable(db: Queryable, store: Store): Promise<CellTable> {
  const [current] = await db.query<{ file: string }>('SELECT file FROM cell_table');
  if (!current) return CellTable.EMPTY;
  if (cached?.file !== current.file) {
    const loading = { file: current.file, table: store.read(current.file).then(CellTable.decode) };
    loading.table.catch(() => {
      if (cached === loading) cached = undefined;
    });
    cached = loading;
  }
  return cached.table;
}
