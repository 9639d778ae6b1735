import { z } from 'zod';
import { changeConfig } from '../../../shared/database/change-config.ts';
import { sinceMsOf } from '../../../shared/live-tags/cut-over.ts';
import { liveTagBody } from '../../../shared/live-tags/live-tag.ts';
import { findLiveTag, type LiveTagRow, selectLiveTags } from '../../../shared/live-tags/rows.ts';
import { TAG_TYPES } from '../../../shared/tags/tag-type.ts';
import { type Api, noContent } from '../../http/api.ts';
import { pageOf, pageQuery, toPage } from '../../http/paging.ts';
import { notFound } from '../../http/problem.ts';
import type { Services } from '../../sync/services.ts';
import type { Dependents } from '../edits/dependents.ts';
import { editOptionsOf, editQuery } from '../edits/force.ts';
import { deleteLiveTag, saveLiveTag } from './changes.ts';
import { liveHistoryRoutes, nameParams } from './history-routes.ts';
import { noteLiveTagStarts } from './starts.ts';

const standing = {
  name: z.string(),
  type: z.enum(TAG_TYPES),
  status: z.enum(['pending', 'active']).describe('`active`: every shard is keeping it'),
  completeFrom: z.iso
    .datetime()
    .optional()
    .describe('It has missed no event that its source read from this time on'),
  historyUntil: z.iso.datetime().optional().describe('Its history table stands for all before this'),
};
const liveTagView = z.union(liveTagBody.options.map(({ shape }) => z.object({ ...shape, ...standing })));

function viewLiveTag({ name, type, body, startedByMs, history }: LiveTagRow): z.infer<typeof liveTagView> {
  return {
    name,
    ...body,
    type,
    status: startedByMs === null ? 'pending' : 'active',
    completeFrom:
      startedByMs === null ? undefined : new Date(Math.max(startedByMs, sinceMsOf(body))).toISOString(),
    historyUntil: history === null ? undefined : new Date(history.untilMs).toISOString(),
  };
}

export async function liveTagRoutes(
  api: Api,
  services: Pick<Services, 'log' | 'db' | 'redis' | 'store' | 'status'>,
  dependents: Dependents,
): Promise<void> {
  const { db, status } = services;
  const config = { access: 'admin' } as const;
  const show = async (name: string): Promise<z.infer<typeof liveTagView>> => {
    await noteLiveTagStarts(services);
    const row = await findLiveTag(db, name);
    if (!row) throw notFound('live tag', name);
    return viewLiveTag(row);
  };
  await api.register(async (uploads: Api) => liveHistoryRoutes(uploads, services));

  api.put(
    '/v1/live-tags/:name',
    {
      config,
      schema: {
        summary: 'Create or replace a live tag',
        params: nameParams,
        querystring: editQuery,
        body: liveTagBody,
        response: { 200: liveTagView, 201: liveTagView },
      },
    },
    async ({ params: { name }, query, body }, reply) => {
      const { isNew, change } = await changeConfig(db, (tx) =>
        saveLiveTag(tx, name, body, editOptionsOf(query, dependents)),
      );
      await status.settle(change);
      reply.code(isNew ? 201 : 200);
      return show(name);
    },
  );

  api.get(
    '/v1/live-tags',
    {
      config,
      schema: { summary: 'List live tags', querystring: pageQuery, response: { 200: pageOf(liveTagView) } },
    },
    async ({ query }) => {
      // A name is free text, so its cursor is that name in base64url.
      const rows = await selectLiveTags(db, "convert_to(name, 'UTF8') > $1 ORDER BY name LIMIT $2", [
        Buffer.from(query.cursor, 'base64url'),
        query.limit + 1,
      ]);
      const named = rows.map((row) => ({ ...row, id: Buffer.from(row.name).toString('base64url') }));
      return toPage(named, query, viewLiveTag);
    },
  );

  api.get(
    '/v1/live-tags/:name',
    { config, schema: { summary: 'Read a live tag', params: nameParams, response: { 200: liveTagView } } },
    ({ params: { name } }) => show(name),
  );

  api.delete(
    '/v1/live-tags/:name',
    { config, schema: { summary: 'Delete a live tag', params: nameParams, response: { 204: noContent } } },
    async ({ params: { name } }, reply) => {
      await status.settle(await changeConfig(db, (tx) => deleteLiveTag(tx, name, dependents)));
      return reply.code(204).send();
    },
  );
}
