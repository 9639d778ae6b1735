import { readCellTable } from '../shared/cells/read-cells.ts';
import { CELL_TABLE_KEY } from '../shared/config/change.ts';
import type { JobRequest } from '../shared/jobs/job.ts';
import { retireVersion } from '../shared/jobs/stored-versions.ts';
import type { LoadContext, Loaded } from './load.ts';

export async function loadCells({ params }: JobRequest<'cells'>, context: LoadContext): Promise<Loaded> {
  const { store, version: file, signal, onProgress } = context;
  const table = await context.withTable((path) => readCellTable(path, { ...params, signal, onProgress }));
  await store.put(file, table.encode());
  return {
    result: { cells: table.size, warnings: [] },
    async switchIn(tx) {
      const [old] = await tx.query<{ file: string; previous_file: string | null }>(
        'DELETE FROM cell_table RETURNING *',
      );
      await tx.query('INSERT INTO cell_table (file, previous_file) VALUES ($1, $2)', [file, old?.file]);
      const change = await tx.recordChange('cells', CELL_TABLE_KEY, { file });
      if (old?.previous_file) await retireVersion(tx, old.previous_file, change);
      return change;
    },
  };
}
