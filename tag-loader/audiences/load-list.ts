import { checkAudience } from '../../shared/audiences/audience.ts';
import { findAudience, writeAudience } from '../../shared/audiences/rows.ts';
import type { Queryable } from '../../shared/database/database.ts';
import { InputError } from '../../shared/input-error.ts';
import type { JobRequest, JobResult, ListParams } from '../../shared/jobs/job.ts';
import type { Grants, Quotas } from '../../shared/model/subscriber.ts';
import { catalogOf } from '../../shared/model/tag-catalog.ts';
import type { LoadContext, Loaded } from '../load.ts';
import { lostZerosBetween } from '../lost-zeros.ts';
import { refuseLosses, shrinking } from '../shrinking.ts';
import { sourcesCountryPrefix } from '../sources-prefix.ts';
import { buildList } from './build-list.ts';
import { openList } from './read-list.ts';

/** The grants and the quota may have changed since the upload was accepted. */
async function requireStillAllowed(tx: Queryable, subscriber: string, id: string): Promise<void> {
  const [owner] = await tx.query<{ grants: Grants; quotas: Quotas; others: number }>(
    `SELECT grants, quota_defaults::jsonb || quotas::jsonb AS quotas, (SELECT count(*) FROM audiences WHERE subscriber = $1 AND id <> $2) AS others
     FROM subscribers, cluster WHERE id = $1 AND state = 'active'`,
    [subscriber, id],
  );
  if (!owner) throw new InputError('its subscriber has been deleted');
  checkAudience(null, owner.grants, catalogOf([]));
  const existing = await tx.query('SELECT FROM audiences WHERE subscriber = $1 AND id = $2', [
    subscriber,
    id,
  ]);
  if (existing.length === 0 && owner.others >= (owner.quotas.audiences ?? Infinity)) {
    throw new InputError(`the quota of audiences is ${owner.quotas.audiences}`);
  }
}

/** Reads the job's upload as a list of subjects, and stores it under the job's version. */
export async function storeUploadedList(
  options: ListParams,
  context: LoadContext,
): Promise<JobResult & { subjects: number }> {
  const { db, store, firstShardCount, withTable, version: directory, signal, onProgress } = context;
  const countryPrefix = await sourcesCountryPrefix(db, options.countryPrefix);
  return withTable(async (path) => {
    const list = await openList(path, { ...options, countryPrefix, signal });
    return {
      subjects: await buildList(list, { store, firstShardCount, directory, onProgress }),
      warnings: list.warnings,
    };
  });
}

export async function loadList({ params }: JobRequest<'audience'>, context: LoadContext): Promise<Loaded> {
  const { subscriber, id, ...options } = params;
  const directory = context.version;
  const result = await storeUploadedList(options, context);
  const old = await findAudience(context.db, subscriber, id);
  if (old?.directory && !params.force) {
    refuseLosses(shrinking('the list', 'subjects', old.listed, result.subjects));
    refuseLosses(await lostZerosBetween(context, old.directory, directory));
  }
  return {
    result,
    async switchIn(tx) {
      await requireStillAllowed(tx, subscriber, id);
      return writeAudience(tx, subscriber, id, { body: null, directory, listed: result.subjects });
    },
  };
}
