import { z } from 'zod';
import { type ConfigTransaction, changeConfig } from '../../../shared/database/change-config.ts';
import { PARTIAL_MODES } from '../../../shared/jobs/job.ts';
import { findTagUse } from '../../../shared/tags/tag-use.ts';
import { removeSet, type SetInForce, setInForce } from '../../../shared/tags/versions.ts';
import { type Api, idParams, noContent } from '../../http/api.ts';
import { pageOf, pageQuery, toPage } from '../../http/paging.ts';
import { notFound, Problem } from '../../http/problem.ts';
import { refuseWhileLoading } from '../../sync/jobs/unfinished.ts';
import { forceQuery } from '../../sync/jobs/upload-query.ts';
import { acceptedJob, acceptUploads, tableUpload } from '../../sync/jobs/uploads.ts';
import type { Services } from '../../sync/services.ts';
import { loadParams, tableOptions } from './load-options.ts';
import { tagRoutes, tagView } from './tag-routes.ts';
import { versionRoutes } from './version-routes.ts';
import { watchRoutes } from './watch-routes.ts';

const MAX_UPLOAD_BYTES = 256 * 2 ** 30;

const loadQuery = tableOptions.extend(forceQuery);

const partialQuery = loadQuery.extend({
  mode: z
    .enum(PARTIAL_MODES)
    .default('update')
    .describe(
      "Sets the table's tags for its subjects, replaces its columns for everyone, or deletes its subjects",
    ),
});

const tagSetView = z.object({
  id: z.string(),
  version: z.int(),
  subjects: z.int(),
  tags: z.array(tagView),
  job: z.string().describe('The job that loaded it'),
  loadedAt: z.iso.datetime(),
});

type TagSetRow = SetInForce & { id: string; loaded_at: Date };

function viewTagSet({ id, version, subjects, tags, job, loaded_at }: TagSetRow): z.infer<typeof tagSetView> {
  return { id, version, subjects, tags, job, loadedAt: loaded_at.toISOString() };
}

async function deleteTagSet(tx: ConfigTransaction, id: string): Promise<number> {
  await refuseWhileLoading(tx, 'tag-set', id);
  const set = await setInForce(tx, id);
  if (!set) throw notFound('tag set', id);
  const use = await findTagUse(tx, new Set(set.tags.map(({ name }) => name)));
  if (use) throw new Problem('in-use', `its tag "${use.tag}" is used by ${use.user}`);
  const watches = await tx.query('SELECT FROM tag_watches WHERE tag_set = $1', [id]);
  if (watches.length > 0) throw new Problem('in-use', 'its watch would load it again: delete that first');
  await tx.query('DELETE FROM tag_deliveries WHERE tag_set = $1', [id]);
  return removeSet(tx, id, set);
}

function uploadRoutes(api: Api, services: Pick<Services, 'log' | 'db' | 'redis' | 'store'>): void {
  const submit = acceptUploads(api, services, MAX_UPLOAD_BYTES);
  const config = { access: 'admin' } as const;
  const schema = { ...tableUpload, params: idParams, response: { 202: acceptedJob } };

  api.put(
    '/v1/tag-sets/:id',
    {
      config,
      schema: { summary: 'Replace a tag set, whole or not at all', ...schema, querystring: loadQuery },
    },
    async (request, reply) => {
      const { force, ...options } = request.query;
      const params = loadParams(options, 'replace', force === 'true');
      return submit(request, reply, { kind: 'tag-set', target: request.params.id, params });
    },
  );

  api.patch(
    '/v1/tag-sets/:id',
    {
      config,
      schema: {
        summary: 'Change some subjects or columns, and keep the rest',
        ...schema,
        querystring: partialQuery,
      },
    },
    async (request, reply) => {
      const { force, mode, ...options } = request.query;
      const params = loadParams(options, mode, force === 'true');
      return submit(request, reply, { kind: 'tag-set', target: request.params.id, params });
    },
  );
}

export function tagSetRoutes(
  api: Api,
  services: Pick<Services, 'log' | 'db' | 'redis' | 'store' | 'status'>,
): void {
  const { db, status } = services;
  api.register(async (scope: Api) => uploadRoutes(scope, services));
  tagRoutes(api, services);
  versionRoutes(api, services);
  watchRoutes(api, services);

  api.get(
    '/v1/tag-sets',
    {
      config: { access: 'admin' },
      schema: { summary: 'List tag sets', querystring: pageQuery, response: { 200: pageOf(tagSetView) } },
    },
    async ({ query }) => {
      const rows = await db.query<TagSetRow>('SELECT * FROM tag_sets WHERE id > $1 ORDER BY id LIMIT $2', [
        query.cursor,
        query.limit + 1,
      ]);
      return toPage(rows, query, viewTagSet);
    },
  );

  api.get(
    '/v1/tag-sets/:id',
    {
      config: { access: 'admin' },
      schema: { summary: 'Show a tag set', params: idParams, response: { 200: tagSetView } },
    },
    async ({ params: { id } }) => {
      const [set] = await db.query<TagSetRow>('SELECT * FROM tag_sets WHERE id = $1', [id]);
      if (!set) throw notFound('tag set', id);
      return viewTagSet(set);
    },
  );

  api.delete(
    '/v1/tag-sets/:id',
    {
      config: { access: 'admin' },
      schema: { summary: 'Delete a tag set', params: idParams, response: { 204: noContent } },
    },
    async ({ params: { id } }, reply) => {
      await status.settle(await changeConfig(db, (tx) => deleteTagSet(tx, id)));
      return reply.code(204).send();
    },
  );
}
