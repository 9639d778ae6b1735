import { z } from 'zod';
import { changeConfig } from '../../../shared/database/change-config.ts';
import { InputError } from '../../../shared/input-error.ts';
import { checkCutOver } from '../../../shared/live-tags/cut-over.ts';
import { liveTagName } from '../../../shared/live-tags/live-tag.ts';
import { findLiveTag } from '../../../shared/live-tags/rows.ts';
import { calendarOf } from '../../../shared/time/calendar.ts';
import { type Api, noContent, queryInstant } from '../../http/api.ts';
import { notFound, Problem } from '../../http/problem.ts';
import { columnName, fileQuery, forceQuery } from '../../sync/jobs/upload-query.ts';
import { acceptedJob, acceptUploads, tableUpload } from '../../sync/jobs/uploads.ts';
import type { Services } from '../../sync/services.ts';
import { deleteHistory, findSource } from './changes.ts';
import { noteLiveTagStarts } from './starts.ts';

const MAX_UPLOAD_BYTES = 32 * 2 ** 30;

export const nameParams = z.strictObject({ name: liveTagName });

const historyQuery = z.strictObject({
  key: columnName.default('subject').describe('The column of subjects'),
  time: columnName.default('day').describe('The column of days, or of times'),
  value: columnName
    .optional()
    .describe('The column of values: `value`. Without one, a count takes each row as an event'),
  until: queryInstant
    .optional()
    .describe("The table has everything before this: a midnight, or by default the tag's `since`"),
  ...fileQuery,
  ...forceQuery,
});

/** Throws unless a history that ends at `given` would meet the tag's own events exactly. */
export async function cutOverOf(
  services: Pick<Services, 'db' | 'status'>,
  name: string,
  given: string | undefined,
): Promise<{ serial: number; untilMs: number }> {
  const { db } = services;
  await noteLiveTagStarts(services);
  const row = await findLiveTag(db, name);
  if (!row) throw notFound('live tag', name);
  const { serial, body, startedByMs } = row;
  if (body.kind === 'last') throw new InputError('only a count, sum, minimum or maximum has a history');
  if (startedByMs === null)
    throw new Problem('conflict', 'some shard does not have this tag yet: wait until it is active');
  const until = given ?? body.since;
  if (until === undefined)
    throw new InputError('is required: the history has everything before it', ['until']);
  const untilMs = Date.parse(until);
  checkCutOver(body, calendarOf((await findSource(db, body.source))?.timeZone), {
    untilMs,
    startedByMs,
    nowMs: Date.now(),
  });
  return { serial, untilMs };
}

export function liveHistoryRoutes(
  api: Api,
  services: Pick<Services, 'log' | 'db' | 'redis' | 'store' | 'status'>,
): void {
  const { db, status } = services;
  const config = { access: 'admin' } as const;
  const submit = acceptUploads(api, services, MAX_UPLOAD_BYTES);

  api.put(
    '/v1/live-tags/:name/history',
    {
      config,
      schema: {
        summary: "Replace a live tag's history",
        ...tableUpload,
        params: nameParams,
        querystring: historyQuery,
        response: { 202: acceptedJob },
      },
    },
    async (request, reply) => {
      const { name } = request.params;
      const { until, force, ...columns } = request.query;
      const params = { ...columns, force: force === 'true', ...(await cutOverOf(services, name, until)) };
      return submit(request, reply, { kind: 'live-history', target: name, params });
    },
  );

  api.get(
    '/v1/live-tags/:name/history',
    {
      config,
      schema: {
        summary: "Read where a live tag's history ends",
        params: nameParams,
        response: { 200: z.object({ until: z.iso.datetime() }) },
      },
    },
    async ({ params: { name } }) => {
      const history = (await findLiveTag(db, name))?.history;
      if (!history) throw notFound('history of the live tag', name);
      return { until: new Date(history.untilMs).toISOString() };
    },
  );

  api.delete(
    '/v1/live-tags/:name/history',
    {
      config,
      schema: { summary: "Delete a live tag's history", params: nameParams, response: { 204: noContent } },
    },
    async ({ params: { name } }, reply) => {
      await status.settle(await changeConfig(db, (tx) => deleteHistory(tx, name)));
      return reply.code(204).send();
    },
  );
}
