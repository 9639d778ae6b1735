import { checkAudience } from '../../shared/audiences/audience.ts';
import { findAudience, writeAudience } from '../../shared/audiences/rows.ts';
import type { Queryable } from '../../shared/database/database.ts';
import { InputError } from '../../shared/input-error.ts';
import type { JobRequest, JobResult, ListParams } from '../../shared/jobs/job.ts';
import {
  describeExcess,
  QUOTA_LAYER_COLUMNS,
  type QuotaLayers,
  quotasInForce,
} from '../../shared/model/quotas.ts';
import type { Grants } from '../../shared/model/subscriber.ts';
import { catalogOf } from '../../shared/model/tag-catalog.ts';
import type { LoadContext, Loaded } from '../load.ts';
import { lostZerosBetween } from '../lost-zeros.ts';
import { refuseLosses, shrinking } from '../shrinking.ts';
import { sourcesCountryPrefix } from '../sources-prefix.ts';
import { buildList } from './build-list.ts';
import { openList } from './read-list.ts';

/** The grants and the quotas may have changed since the upload was accepted, and only now is its length known. */
async function requireStillAllowed(
  tx: Queryable,
  subscriber: string,
  id: string,
  listed: number,
): Promise<void> {
  const [owner] = await tx.query<QuotaLayers & { grants: Grants; audiences: number; members: number }>(
    `SELECT grants, ${QUOTA_LAYER_COLUMNS}, owned.* FROM subscribers, cluster,
       (SELECT count(*) AS audiences, coalesce(sum(listed), 0)::bigint AS members FROM audiences WHERE subscriber = $1) AS owned
     WHERE id = $1 AND state = 'active'`,
    [subscriber],
  );
  if (!owner) throw new InputError('its subscriber has been deleted');
  checkAudience(null, owner.grants, catalogOf([]));
  const old = await findAudience(tx, subscriber, id);
  for (const [quota, used, added] of [
    ['audiences', owner.audiences, old ? 0 : 1],
    ['audienceMembers', owner.members, listed - (old?.listed ?? 0)],
  ] as const) {
    const [limit, wanted] = [quotasInForce(owner)[quota] ?? Infinity, used + added];
    if (added > 0 && wanted > limit) throw new InputError(describeExcess({ quota, limit, used, wanted }));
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
      await requireStillAllowed(tx, subscriber, id, result.subjects);
      return writeAudience(tx, subscriber, id, { body: null, directory, listed: result.subjects });
    },
  };
}
