import { z } from 'zod';
import type { CellTable } from '../../shared/cells/cell-table.ts';
import { CELL_TABLE_KEY } from '../../shared/config/change.ts';
import { type ConfigTransaction, changeConfig } from '../../shared/database/change-config.ts';
import { CRS_NAMES } from '../../shared/geo/crs.ts';
import { retireVersion } from '../../shared/jobs/stored-versions.ts';
import { name } from '../../shared/model/primitives.ts';
import { type Api, noContent } from '../http/api.ts';
import { pageOf, toPage } from '../http/paging.ts';
import { notFound, Problem } from '../http/problem.ts';
import { numberedPageQuery } from '../jobs/numbered-page.ts';
import { refuseWhileLoading } from '../jobs/unfinished.ts';
import { acceptedJob, acceptUploads, columnName, fileQuery, tableUpload } from '../jobs/uploads.ts';
import type { Services } from '../services.ts';
import { currentCellTable } from './current-cell-table.ts';

const MAX_UPLOAD_BYTES = 2 * 2 ** 30;

const loadQuery = z.strictObject({
  cell: columnName.default('cell').describe('The column of ids'),
  lon: columnName.default('lon'),
  lat: columnName.default('lat'),
  crs: z.enum(CRS_NAMES).default('wgs84'),
  ...fileQuery,
});

const cellView = z.object({ id: z.string(), lon: z.number(), lat: z.number() }).describe('In WGS 84');

function viewCell(table: CellTable, index: number): z.infer<typeof cellView> {
  return { id: table.idAt(index), lon: table.lons[index], lat: table.lats[index] };
}

async function deleteCellTable(tx: ConfigTransaction): Promise<number> {
  await refuseWhileLoading(tx, 'cells', CELL_TABLE_KEY);
  const [old] = await tx.query<{ file: string; previous_file: string | null }>(
    'DELETE FROM cell_table RETURNING *',
  );
  if (!old) throw new Problem('not-found', 'there is no cell table');
  const [fence] = await tx.query<{ subscriber: string; id: string }>(
    'SELECT subscriber, id FROM fences LIMIT 1',
  );
  if (fence) {
    throw new Problem('in-use', `the cell table is used by the fence "${fence.id}" of "${fence.subscriber}"`);
  }
  const change = await tx.recordChange('cells', CELL_TABLE_KEY, null);
  for (const file of [old.file, old.previous_file]) if (file) await retireVersion(tx, file, change);
  return change;
}

async function rollBackCellTable(tx: ConfigTransaction): Promise<number> {
  await refuseWhileLoading(tx, 'cells', CELL_TABLE_KEY);
  const [swapped] = await tx.query<{ file: string }>(
    'UPDATE cell_table SET file = previous_file, previous_file = file WHERE previous_file IS NOT NULL RETURNING file',
  );
  if (!swapped) throw new Problem('conflict', 'there is no previous cell table');
  return tx.recordChange('cells', CELL_TABLE_KEY, swapped);
}

export function cellRoutes(api: Api, services: Services): void {
  const { db, store, status } = services;
  const submit = acceptUploads(api, services, MAX_UPLOAD_BYTES);

  api.put(
    '/v1/cells',
    {
      config: { access: 'admin' },
      schema: {
        summary: 'Replace the table of cells',
        ...tableUpload,
        querystring: loadQuery,
        response: { 202: acceptedJob },
      },
    },
    (request, reply) =>
      submit(request, reply, { kind: 'cells', target: CELL_TABLE_KEY, params: request.query }),
  );

  api.get(
    '/v1/cells',
    {
      config: { access: 'admin' },
      schema: {
        summary: "List the cells, in their table's order",
        querystring: numberedPageQuery,
        response: { 200: pageOf(cellView) },
      },
    },
    async ({ query }) => {
      const table = await currentCellTable(db, store);
      const first = query.cursor === '' ? 0 : Number(query.cursor) + 1;
      const length = Math.min(query.limit + 1, table.size - first);
      const rows = Array.from({ length }, (_, i) => ({ id: String(first + i) }));
      return toPage(rows, query, ({ id }) => viewCell(table, Number(id)));
    },
  );

  api.get(
    '/v1/cells/:id',
    {
      config: { access: 'admin' },
      schema: { summary: 'Show a cell', params: z.strictObject({ id: name }), response: { 200: cellView } },
    },
    async ({ params: { id } }) => {
      const table = await currentCellTable(db, store);
      const index = table.indexOf(id);
      if (index < 0) throw notFound('cell', id);
      return viewCell(table, index);
    },
  );

  api.post(
    '/v1/cells/rollback',
    {
      config: { access: 'admin' },
      schema: { summary: 'Swap the table of cells with the one before it', response: { 204: noContent } },
    },
    async (_request, reply) => {
      await status.settle(await changeConfig(db, rollBackCellTable));
      return reply.code(204).send();
    },
  );

  api.delete(
    '/v1/cells',
    {
      config: { access: 'admin' },
      schema: { summary: 'Delete the table of cells', response: { 204: noContent } },
    },
    async (_request, reply) => {
      await status.settle(await changeConfig(db, deleteCellTable));
      return reply.code(204).send();
    },
  );
}
