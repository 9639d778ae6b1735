import { z } from 'zod';
import type { TagSetConfig, TagType } from '../../shared/config/change.ts';
import { type ConfigTransaction, changeConfig } from '../../shared/database/change-config.ts';
import { InputError } from '../../shared/input-error.ts';
import { retireVersion } from '../../shared/jobs/stored-versions.ts';
import { findTagUse } from '../../shared/tags/tag-use.ts';
import { type Api, idParams, noContent } from '../http/api.ts';
import { pageOf, pageQuery, toPage } from '../http/paging.ts';
import { notFound, Problem } from '../http/problem.ts';
import { refuseWhileLoading } from '../jobs/unfinished.ts';
import { acceptedJob, acceptUploads, columnName, fileQuery, tableUpload } from '../jobs/uploads.ts';
import type { Services } from '../services.ts';
import { tagRoutes, tagView } from './tag-routes.ts';

const MAX_UPLOAD_BYTES = 256 * 2 ** 30;

const columnNames = z.union([columnName, z.array(columnName)]).default([]);

const loadQuery = z.strictObject({
  key: columnName.describe('The column of subjects'),
  text: columnNames.describe('A column that is text, even if it holds only numbers. May be repeated'),
  number: columnNames.describe('A column that must hold only numbers. May be repeated'),
  force: z.enum(['true', 'false']).default('false').describe('Lets the set shrink by more than half'),
  ...fileQuery,
});

const tagSetView = z.object({
  id: z.string(),
  subjects: z.int(),
  tags: z.array(tagView),
  job: z.string().describe('The job that loaded it'),
  loadedAt: z.iso.datetime(),
});

interface TagSetRow extends TagSetConfig {
  id: string;
  subjects: number;
  job: string;
  loaded_at: Date;
}

function viewTagSet({ id, subjects, tags, job, loaded_at }: TagSetRow): z.infer<typeof tagSetView> {
  return { id, subjects, tags, job, loadedAt: loaded_at.toISOString() };
}

function declaredTypes({ text, number }: z.infer<typeof loadQuery>): [string, TagType][] {
  const types = new Map<string, TagType>([text].flat().map((name) => [name, 'string']));
  for (const name of [number].flat()) {
    if (types.get(name) === 'string') throw new InputError(`"${name}" is declared as text too`, ['number']);
    types.set(name, 'number');
  }
  return [...types];
}

async function deleteTagSet(tx: ConfigTransaction, id: string): Promise<number> {
  await refuseWhileLoading(tx, 'tag-set', id);
  const [set] = await tx.query<TagSetRow>('DELETE FROM tag_sets WHERE id = $1 RETURNING *', [id]);
  if (!set) throw notFound('tag set', id);
  const use = await findTagUse(tx, new Set(set.tags.map(({ name }) => name)));
  if (use) throw new Problem('in-use', `its tag "${use.tag}" is used by ${use.user}`);
  const change = await tx.recordChange('tag-set', id, null);
  await retireVersion(tx, set.directory, change);
  return change;
}

export function tagSetRoutes(api: Api, services: Services): void {
  const { db, status } = services;
  const submit = acceptUploads(api, services, MAX_UPLOAD_BYTES);
  tagRoutes(api, services);

  api.put(
    '/v1/tag-sets/:id',
    {
      config: { access: 'admin' },
      schema: {
        summary: 'Replace a tag set, whole or not at all',
        ...tableUpload,
        params: idParams,
        querystring: loadQuery,
        response: { 202: acceptedJob },
      },
    },
    async (request, reply) => {
      const { key, force, encoding, delimiter } = request.query;
      const params = {
        key,
        force: force === 'true',
        types: declaredTypes(request.query),
        encoding,
        delimiter,
      };
      return submit(request, reply, { kind: 'tag-set', target: request.params.id, params });
    },
  );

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
