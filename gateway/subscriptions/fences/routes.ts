import { setImmediate as nextTurn } from 'node:timers/promises';
import { changeConfig } from '../../../shared/database/change-config.ts';
import { normalizeArea } from '../../../shared/geo/area.ts';
import { fenceBody } from '../../../shared/model/fence.ts';
import { loadSubscriber } from '../../access/subscribers/queries.ts';
import { currentCellTable } from '../../feeds/cells/current-cell-table.ts';
import { type Api, idParams, MAX_GEOMETRY_BODY_BYTES, noContent } from '../../http/api.ts';
import { OWNER_OR_ADMIN, ownerQuery } from '../../http/owner.ts';
import { pageOf, pageQuery, toPage } from '../../http/paging.ts';
import { notFound } from '../../http/problem.ts';
import { settledStatus } from '../../http/saved.ts';
import type { Services } from '../../sync/services.ts';
import { deleteFence, type FenceRow, saveFence } from './changes.ts';
import { fenceView, viewFence } from './view.ts';

/** A page of large fences ends early, at about this much in storage. */
const MAX_PAGE_STORED_BYTES = 4 * 2 ** 20;

export function fenceRoutes(api: Api, services: Pick<Services, 'db' | 'store' | 'status'>): void {
  const { db, store, status } = services;
  const config = { access: 'subscriber' } as const;
  const loadFences = (owner: string, ids: string[]): Promise<FenceRow[]> =>
    db.query(
      'SELECT id, body, area, refusal FROM fences WHERE subscriber = $1 AND id = ANY($2) ORDER BY id',
      [owner, ids],
    );

  api.put(
    '/v1/fences/:id',
    {
      config,
      bodyLimit: MAX_GEOMETRY_BODY_BYTES,
      schema: {
        summary: 'Create or replace a fence',
        params: idParams,
        body: fenceBody,
        response: { 200: fenceView, 201: fenceView },
      },
    },
    async ({ caller, params: { id }, body }, reply) => {
      const fence = { id, body, area: normalizeArea(body), refusal: null };
      const saved = await saveFence(services, caller.id, fence);
      reply.code(await settledStatus(status, saved));
      return viewFence(fence, saved.value);
    },
  );

  api.get(
    '/v1/fences',
    {
      config: OWNER_OR_ADMIN,
      schema: {
        summary: 'List fences',
        querystring: pageQuery.extend(ownerQuery.shape),
        response: { 200: pageOf(fenceView) },
      },
    },
    async ({ owner, query }) => {
      // For its 404, as an admin may mistype the name.
      await loadSubscriber(db, owner);
      const sizes = await db.query<{ id: string; bytesBefore: number }>(
        `SELECT id, sum(pg_column_size(body)) OVER (ORDER BY id) - pg_column_size(body) AS "bytesBefore"
         FROM fences WHERE subscriber = $1 AND id > $2 ORDER BY id LIMIT $3`,
        [owner, query.cursor, query.limit + 1],
      );
      const fitting = sizes.filter(({ bytesBefore }) => bytesBefore < MAX_PAGE_STORED_BYTES).length;
      const page = toPage(sizes, { ...query, limit: Math.min(query.limit, fitting) }, ({ id }) => id);
      const cells = await currentCellTable(db, store);
      const items = [];
      for (const fence of await loadFences(owner, page.items)) {
        items.push(viewFence(fence, cells));
        // Counting scans the cell table, and other requests must not wait for a whole page of that.
        await nextTurn();
      }
      return { items, next: page.next };
    },
  );

  api.get(
    '/v1/fences/:id',
    {
      config: OWNER_OR_ADMIN,
      schema: {
        summary: 'Read a fence',
        params: idParams,
        querystring: ownerQuery,
        response: { 200: fenceView },
      },
    },
    async ({ owner, params: { id } }) => {
      const [fence] = await loadFences(owner, [id]);
      if (!fence) throw notFound('fence', id);
      return viewFence(fence, await currentCellTable(db, store));
    },
  );

  api.delete(
    '/v1/fences/:id',
    { config, schema: { summary: 'Delete a fence', params: idParams, response: { 204: noContent } } },
    async ({ caller, params: { id } }, reply) => {
      await status.settle(await changeConfig(db, (tx) => deleteFence(tx, caller.id, id)));
      reply.code(204);
    },
  );
}
