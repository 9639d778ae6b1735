import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { auditEvent } from '../../shared/audit/audit.ts';
import { type ConfigTransaction, changeConfig } from '../../shared/database/change-config.ts';
import { IS_UNFINISHED, uploadOf } from '../../shared/jobs/job.ts';
import { recordJob } from '../../shared/jobs/record-job.ts';
import { id } from '../../shared/model/primitives.ts';
import { pseudonymsOf } from '../../shared/pseudonym.ts';
import type { Api } from '../http/api.ts';
import { Problem } from '../http/problem.ts';
import { acceptedJob } from '../jobs/uploads.ts';
import type { Services } from '../services.ts';
import { loadSubscriber } from '../subscribers/queries.ts';
import { formsOf, reason, subjectText } from './subjects.ts';

/** Shards erase their state at the change. A job for each tag set follows, and last one job for the other files. */
async function recordErasure(tx: ConfigTransaction, id: string, subjects: string[]): Promise<void> {
  const change = await tx.recordChange('erasure', id, { subjects });
  await tx.recordChange('erasure', id, null);
  const sets = await tx.query<{ target: string }>(
    `SELECT id AS target FROM tag_sets UNION SELECT target FROM jobs WHERE kind = 'tag-set' AND ${IS_UNFINISHED}`,
  );
  const tagJobs = sets.map(({ target }) => ({ id: randomUUID(), target }));
  for (const job of tagJobs)
    await recordJob(tx, { ...job, kind: 'tag-set', params: { mode: 'erase', erasure: id } });
  await recordJob(tx, {
    id,
    kind: 'erasure',
    target: 'subjects',
    params: { change, tagJobs: tagJobs.map((job) => job.id) },
  });
}

export function privacyRoutes(api: Api, { db, store }: Services): void {
  api.post(
    '/v1/erasures',
    {
      config: { access: 'admin' },
      schema: {
        summary: "Erase subjects' state, held matches, tags and history",
        body: z.strictObject({ subjects: z.array(subjectText).min(1).max(10_000), reason }),
        response: { 202: acceptedJob },
      },
    },
    async ({ body }, reply) => {
      const [job, subjects] = [randomUUID(), await formsOf(db, body.subjects)];
      // As the job's upload, the subjects are removed when it is done.
      await store.put(uploadOf(job), Buffer.from(JSON.stringify(subjects)));
      await changeConfig(db, async (tx) => {
        await auditEvent(tx, {
          action: 'erase',
          kind: 'subject',
          key: '',
          subjects,
          detail: { reason: body.reason, job },
        });
        await recordErasure(tx, job, subjects);
      });
      reply.code(202).header('location', `/v1/jobs/${job}`);
      return { job };
    },
  );

  api.post(
    '/v1/pseudonym-resolutions',
    {
      config: { access: 'admin', revealsSubjects: true },
      schema: {
        summary: "Say which subject a subscriber's pseudonym stands for",
        body: z.strictObject({
          subscriber: id,
          pseudonym: z.string().trim().toLowerCase().max(4096),
          reason,
        }),
        response: { 200: z.object({ subject: z.string() }) },
      },
    },
    async (request) => {
      const { subscriber, pseudonym, reason } = request.body;
      const subject = pseudonymsOf(await loadSubscriber(db, subscriber)).resolve(pseudonym);
      if (subject === undefined)
        throw new Problem('not-found', `that is no pseudonym of the subscriber "${subscriber}"`);
      request.lookedUp = { subscriber, subjects: [subject], detail: { reason } };
      return { subject };
    },
  );
}
