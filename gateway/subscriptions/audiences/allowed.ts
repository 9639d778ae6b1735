import { checkAudiencesOf, refusalOf } from '../../../shared/audiences/audience.ts';
import { selectAudiences } from '../../../shared/audiences/rows.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import type { Subscription } from '../../../shared/model/subscription.ts';
import type { TagCatalog } from '../../../shared/model/tag-catalog.ts';
import type { Subscriber } from '../../access/subscribers/queries.ts';

/** Gives a check that throws an InputError unless a subscription's audiences exist and the grants allow them. */
export async function audienceCheck(
  tx: Queryable,
  { id: owner, grants }: Subscriber,
  tags: TagCatalog,
  only?: Subscription,
): Promise<(body: Subscription) => void> {
  const ids = only && [only.audience, only.excludeAudience].filter((id) => id !== undefined);
  const rows =
    ids?.length === 0
      ? []
      : await selectAudiences(tx, 'subscriber = $1 AND ($2::text[] IS NULL OR id = ANY($2))', [
          owner,
          ids ?? null,
        ]);
  const refusals = new Map(rows.map(({ id, body }) => [id, refusalOf(body, grants, tags)]));
  return (body) => checkAudiencesOf(body, refusals);
}
