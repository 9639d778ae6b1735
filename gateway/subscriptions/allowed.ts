import type { ConfigTransaction } from '../../shared/database/change-config.ts';
import type { Queryable } from '../../shared/database/database.ts';
import { InputError } from '../../shared/input-error.ts';
import { checkSubscription, requireScenario } from '../../shared/model/check-subscription.ts';
import type { Grants } from '../../shared/model/subscriber.ts';
import type { Subscription } from '../../shared/model/subscription.ts';
import { audienceCheck } from '../audiences/allowed.ts';
import { refusalBy } from '../scenarios/breakage.ts';
import { loadRulebook, type Rulebook, rulesOf } from '../scenarios/rulebook.ts';
import type { Subscriber } from '../subscribers/queries.ts';
import { eachSubscription, takeOutOfForce } from './queries.ts';

/** For each fence, why the grants forbid it, or null. */
type FenceRefusals = ReadonlyMap<string, string | null>;

async function loadFenceRefusals(
  tx: Queryable,
  subscriber: string,
  only?: readonly string[],
): Promise<FenceRefusals> {
  const rows = await tx.query<{ id: string; refusal: string | null }>(
    'SELECT id, refusal FROM fences WHERE subscriber = $1 AND ($2::text[] IS NULL OR id = ANY($2))',
    [subscriber, only ?? null],
  );
  return new Map(rows.map(({ id, refusal }) => [id, refusal]));
}

function check(body: Subscription, grants: Grants, rulebook: Rulebook, fences: FenceRefusals): void {
  requireScenario(body.scenario, [...rulebook.scenarios.keys()], grants);
  checkSubscription(body, {
    ...rulesOf(rulebook, body.scenario),
    grants,
    hasFence: (id) => fences.has(id),
    fenceIds: fences.keys(),
  });
  for (const [index, id] of (body.params.fences ?? []).entries()) {
    const refusal = fences.get(id);
    if (refusal) throw new InputError(`the fence "${id}" ${refusal}`, ['params', 'fences', index]);
  }
}

/** Throws an InputError unless the subscriber may have this subscription. */
export async function requireAllowed(
  tx: Queryable,
  subscriber: Subscriber,
  rulebook: Rulebook,
  body: Subscription,
): Promise<void> {
  const named = body.params.fences ?? [];
  const found = await loadFenceRefusals(tx, subscriber.id, named);
  // The rest are read only to suggest one in place of a mistyped id.
  const fences = found.size === named.length ? found : await loadFenceRefusals(tx, subscriber.id);
  check(body, subscriber.grants, rulebook, fences);
  (await audienceCheck(tx, subscriber, rulebook.tags, body))(body);
}

/** Pauses, with the reason, each running subscription that the subscriber's grants no longer allow. */
export async function pauseDisallowed(tx: ConfigTransaction, subscriber: Subscriber): Promise<void> {
  const { id, grants } = subscriber;
  const rulebook = await loadRulebook(tx);
  const fences = await loadFenceRefusals(tx, id);
  const checkAudiences = await audienceCheck(tx, subscriber, rulebook.tags);
  for await (const row of eachSubscription(tx, "subscriber = $1 AND state = 'running'", id)) {
    const refusal = refusalBy(() => {
      check(row.body, grants, rulebook, fences);
      checkAudiences(row.body);
    });
    if (refusal)
      await takeOutOfForce(
        tx,
        row,
        'paused',
        `a change of grants paused it (${refusal}), and it stays so until it is resumed`,
      );
  }
}
