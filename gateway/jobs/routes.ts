import { uploadOf } from '../../shared/jobs/job.ts';
import { keepRunning, sleep } from '../../shared/runtime/retry.ts';
import { type Api, idParams, noContent } from '../http/api.ts';
import { pageOf, toPage } from '../http/paging.ts';
import { notFound } from '../http/problem.ts';
import type { Services } from '../services.ts';
import { type JobRow, jobView, viewJob } from './job-view.ts';
import { numberedPageQuery } from './numbered-page.ts';
import { sweepStorage } from './sweep-storage.ts';

const SWEEP_INTERVAL_MS = 60_000;

function keepSweeping(api: Api, { db, store, status, log }: Services): void {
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

export function jobRoutes(api: Api, services: Services): void {
  const { db, store } = services;
  keepSweeping(api, services);

  api.get(
    '/v1/jobs',
    {
      config: { access: 'admin' },
      schema: {
        summary: 'List jobs, newest first',
        querystring: numberedPageQuery,
        response: { 200: pageOf(jobView) },
      },
    },
    async ({ query }) => {
      const jobs = await db.query<JobRow>(
        'SELECT * FROM jobs WHERE serial < $1 ORDER BY serial DESC LIMIT $2',
        [query.cursor || Number.MAX_SAFE_INTEGER, query.limit + 1],
      );
      const rows = jobs.map((job) => ({ id: String(job.serial), job }));
      return toPage(rows, query, ({ job }) => viewJob(services, job));
    },
  );

  api.get(
    '/v1/jobs/:id',
    {
      config: { access: 'admin' },
      schema: { summary: 'Show a job', params: idParams, response: { 200: jobView } },
    },
    async ({ params: { id } }) => {
      const [job] = await db.query<JobRow>('SELECT * FROM jobs WHERE id = $1', [id]);
      if (!job) throw notFound('job', id);
      return viewJob(services, job);
    },
  );

  api.delete(
    '/v1/jobs/:id',
    {
      config: { access: 'admin' },
      schema: {
        summary: 'Cancel a job, or forget one whose table is already loaded',
        params: idParams,
        response: { 204: noContent },
      },
    },
    async ({ params: { id } }, reply) => {
      const deleted = await db.query('DELETE FROM jobs WHERE id = $1 RETURNING id', [id]);
      if (deleted.length === 0) throw notFound('job', id);
      await store.remove(uploadOf(id));
      return reply.code(204).send();
    },
  );
}
