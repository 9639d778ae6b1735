import { CellTable } from '../../../shared/cells/cell-table.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import type { Store } from '../../../shared/storage/store.ts';

/** A version of the cell table, in memory that all threads share. */
export interface CellFile {
  /** Unique everywhere, and its content never changes. Empty if no table is loaded. */
  name: string;
  bytes: SharedArrayBuffer;
}

const NO_FILE: CellFile = { name: '', bytes: new SharedArrayBuffer(0) };

let loaded: { name: string; file: Promise<CellFile> } | undefined;
/** Each thread has its own. It keeps the last two, as a rollback compares them. */
let decoded: { name: string; table: CellTable }[] = [];

export async function readCellFile(store: Store, name: string): Promise<CellFile> {
  const content = await store.read(name);
  const bytes = new SharedArrayBuffer(content.length);
  new Uint8Array(bytes).set(content);
  return { name, bytes };
}

export async function currentCellFile(db: Queryable, store: Store): Promise<CellFile> {
  const [current] = await db.query<{ name: string }>('SELECT file AS name FROM cell_table');
  if (!current) return NO_FILE;
  if (loaded?.name !== current.name) {
    const loading = { name: current.name, file: readCellFile(store, current.name) };
    // Decoding tests the checksums, and a damaged file is read again next time.
    loading.file.then(tableIn).catch(() => {
      if (loaded === loading) loaded = undefined;
    });
    loaded = loading;
  }
  return loaded.file;
}

export function tableIn({ name, bytes }: CellFile): CellTable {
  if (name === NO_FILE.name) return CellTable.EMPTY;
  const known = decoded.find((each) => each.name === name);
  if (known) return known.table;
  const table = CellTable.decode(Buffer.from(bytes));
  decoded = [...decoded.slice(-1), { name, table }];
  return table;
}

/** The cell table in force, or an empty one. */
export async function currentCellTable(db: Queryable, store: Store): Promise<CellTable> {
  return tableIn(await currentCellFile(db, store));
}
