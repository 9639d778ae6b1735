import { auditState } from '../../../shared/audit/audit.ts';
import { changeConfig } from '../../../shared/database/change-config.ts';
import { uploadOf } from '../../../shared/jobs/job.ts';
import { keepRunning, sleep } from '../../../shared/runtime/retry.ts';
import type { Caller } from '../../http/access.ts';
import { type Api, idParams, noContent } from '../../http/api.ts';
import { pageOf, toPage } from '../../http/paging.ts';
import { notFound } from '../../http/problem.ts';
import type { Services } from '../services.ts';
import { type JobRow, jobView, viewJob } from './job-view.ts';
import { numberedPageQuery } from './numbered-page.ts';
import { sweepStorage } from './sweep-storage.ts';

const SWEEP_INTERVAL_MS = 60_000;
/** An SQL condition, with `ownerOf` as $1: an admin has every job, and a subscriber its own. */
const IS_VISIBLE = '($1::text IS NULL OR subscriber = $1)';

const ownerOf = ({ role, id }: Caller): string | null => (role === 'subscriber' ? id : null);

function keepSweeping(
  api: Api,
  { db, store, status, log }: Pick<Services, 'log' | 'db' | 'store' | 'status'>,
): void {
  const closing = new AbortController();
  const { signal } = closing;
  let sweeping: Promise<void> | undefined;
  api.addHook('onReady', async () => {
    sweeping = keepRunning({ what: 'remove old files', log, signal }, async () => {
      for (;;) {
        await sleep(SWEEP_INTERVAL_MS, signal);
        if (signal.aborted) return;
        await sweepStorage(db, store, status.checkpointedConfigNumber);
      }
    });
  });
  api.addHook('onClose', async () => {
    closing.abort();
    await sweeping;
  });
}

export function jobRoutes(api: Api, services: Pick<Services, 'log' | 'db' | 'store' | 'status'>): void {
  const { db, store } = services;
  keepSweeping(api, services);

  api.get(
    '/v1/jobs',
    {
      config: { access: 'any' },
      schema: {
        summary: 'List jobs, newest first',
        querystring: numberedPageQuery,
        response: { 200: pageOf(jobView) },
      },
    },
    async ({ caller, query }) => {
      const jobs = await db.query<JobRow>(
        `SELECT * FROM jobs WHERE ${IS_VISIBLE} AND serial < $2 ORDER BY serial DESC LIMIT $3`,
        [ownerOf(caller), query.cursor || Number.MAX_SAFE_INTEGER, query.limit + 1],
      );
      const rows = jobs.map((job) => ({ id: String(job.serial), job }));
      return toPage(rows, query, ({ job }) => viewJob(services, job, caller));
    },
  );

  api.get(
    '/v1/jobs/:id',
    {
      config: { access: 'any' },
      schema: { summary: 'Show a job', params: idParams, response: { 200: jobView } },
    },
    async ({ caller, params: { id } }) => {
      const [job] = await db.query<JobRow>(`SELECT * FROM jobs WHERE ${IS_VISIBLE} AND id = $2`, [
        ownerOf(caller),
        id,
      ]);
      if (!job) throw notFound('job', id);
      return viewJob(services, job, caller);
    },
  );

  api.delete(
    '/v1/jobs/:id',
    {
      config: { access: 'any' },
      schema: {
        summary: 'Cancel a job, or forget one whose table is already loaded',
        params: idParams,
        response: { 204: noContent },
      },
    },
    async ({ caller, params: { id } }, reply) => {
      await changeConfig(db, async (tx) => {
        const [deleted] = await tx.query<{ subscriber: string | undefined }>(
          `DELETE FROM jobs WHERE ${IS_VISIBLE} AND id = $2 RETURNING subscriber`,
          [ownerOf(caller), id],
        );
        if (!deleted) throw notFound('job', id);
        await auditState(tx, { kind: 'job', key: id, ...deleted }, null);
      });
      await store.remove(uploadOf(id));
      return reply.code(204).send();
    },
  );
}
