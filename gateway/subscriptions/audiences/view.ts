import { z } from 'zod';
import { audienceBody } from '../../../shared/audiences/audience.ts';
import { loadOptOuts } from '../../../shared/audiences/opt-outs.ts';
import {
  type AudienceQuery,
  loadTagsInForce,
  type NoQuery,
  queryOf,
} from '../../../shared/audiences/query.ts';
import { type AudienceRow, selectAudiences } from '../../../shared/audiences/rows.ts';
import { cachedTallies, type Tally } from '../../../shared/audiences/tally.ts';
import { inSnapshot } from '../../../shared/database/database.ts';
import { id } from '../../../shared/model/primitives.ts';
import type { Grants } from '../../../shared/model/subscriber.ts';
import { loadSubscriber } from '../../access/subscribers/queries.ts';
import type { Services } from '../../sync/services.ts';

/** A smaller count, zero included, could single someone out. */
const SMALLEST_SIZE_SHOWN = 10;

export const audienceView = z.object({
  id,
  kind: z.enum(['filter', 'list']),
  ...audienceBody.partial().shape,
  status: z
    .enum(['counting', 'refreshing', 'ready', 'uncountable', 'forbidden'])
    .describe('Of its size. Subscriptions can use it in any status but `forbidden`'),
  reason: z.string().optional().describe('Why it is uncountable or forbidden'),
  size: z.int().nullable().describe('Null if it is unknown, or small'),
  sizeBelow: z.int().optional().describe('Set if the size is hidden, being less than this'),
  countedAt: z.iso.datetime().optional(),
});
type View = z.infer<typeof audienceView>;

export interface Asked {
  row: AudienceRow;
  query: AudienceQuery | NoQuery;
  grants: Grants;
}

/** The owner's audiences that meet `clauses`, whose values are numbered from $2, each with its query as of now. */
export function askAbout(
  { db }: Pick<Services, 'db'>,
  owner: string,
  clauses: string,
  values: unknown[],
): Promise<Asked[]> {
  return inSnapshot(db, async (tx) => {
    const { grants } = await loadSubscriber(tx, owner);
    const tags = await loadTagsInForce(tx);
    const optOuts = await loadOptOuts(tx);
    const rows = await selectAudiences(tx, `subscriber = $1 AND ${clauses}`, [owner, ...values]);
    return rows.map((row) => ({ row, grants, query: queryOf(row, grants, tags, optOuts) }));
  });
}

function sizeOf({ row, query }: Asked, cached: ReadonlyMap<string, Tally>): Omit<View, 'id' | 'kind'> {
  if ('reason' in query) {
    return { status: query.isForbidden ? 'forbidden' : 'uncountable', reason: query.reason, size: null };
  }
  // Its owner's own rows, which say nothing of anyone's tags.
  const { listLength, optOuts, sizeBasis } = query;
  if (listLength !== undefined && optOuts === undefined) return { status: 'ready', size: listLength };
  const tally = cached.get(sizeBasis) ?? row.tally;
  // A count of another filter, or under another scope, is not shown even as an old one.
  if (tally?.question !== query.question)
    return listLength === undefined
      ? { status: 'counting', size: null }
      : { status: 'refreshing', size: listLength };
  return {
    status: tally.basis === sizeBasis ? 'ready' : 'refreshing',
    ...(tally.size < SMALLEST_SIZE_SHOWN && listLength === undefined
      ? { size: null, sizeBelow: SMALLEST_SIZE_SHOWN }
      : { size: tally.size }),
    countedAt: tally.countedAt,
  };
}

export async function viewAudiences(
  { redis }: Pick<Services, 'redis'>,
  audiences: readonly Asked[],
): Promise<View[]> {
  const stale = audiences.flatMap(({ row, query }) =>
    'reason' in query || row.tally?.basis === query.sizeBasis ? [] : [query.sizeBasis],
  );
  const cached = await cachedTallies(redis, stale);
  return audiences.map((asked) => ({
    id: asked.row.id,
    kind: asked.row.body === null ? 'list' : 'filter',
    ...asked.row.body,
    ...sizeOf(asked, cached),
  }));
}
