import type { ConfigTransaction } from '../../shared/database/change-config.ts';
import type { Queryable } from '../../shared/database/database.ts';
import { InputError } from '../../shared/input-error.ts';
import { checkSubscription, requireScenario } from '../../shared/model/check-subscription.ts';
import type { Scenario } from '../../shared/model/scenario.ts';
import type { Grants } from '../../shared/model/subscriber.ts';
import type { Subscription } from '../../shared/model/subscription.ts';
import { isConfined } from '../../shared/model/whereabouts.ts';
import { isOptOutListLost } from '../../shared/privacy/opt-out-list.ts';
import { isAnyOutdated } from '../../shared/tags/outdated.ts';
import { tagsTestedBy } from '../../shared/tags/tag-use.ts';
import type { Subscriber } from '../access/subscribers/queries.ts';
import { selectSubscribers } from '../access/subscribers/queries.ts';
import { refusalBy } from '../feeds/scenarios/breakage.ts';
import { type Definitions, loadDefinitions, rulesOf } from '../feeds/scenarios/definitions.ts';
import { Problem } from '../http/problem.ts';
import { audienceCheck } from './audiences/allowed.ts';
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

function check(body: Subscription, grants: Grants, definitions: Definitions, fences: FenceRefusals): void {
  requireScenario(body.scenario, [...definitions.scenarios.keys()], grants);
  checkSubscription(body, {
    ...rulesOf(definitions, body.scenario),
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
  definitions: Definitions,
  body: Subscription,
): Promise<void> {
  const named = body.params.fences ?? [];
  const found = await loadFenceRefusals(tx, subscriber.id, named);
  // The rest are read only to suggest one in place of a mistyped id.
  const fences = found.size === named.length ? found : await loadFenceRefusals(tx, subscriber.id);
  check(body, subscriber.grants, definitions, fences);
  (await audienceCheck(tx, subscriber, definitions.tags, body))(body);
}

/** After a recovery that lost a newer list or tag, a subscription that began or resumed would match the wrong people. */
export async function requireNothingLost(
  tx: Queryable,
  { grants }: Subscriber,
  { filter }: Scenario,
): Promise<void> {
  if (!grants.optOutExempt && (await isOptOutListLost(tx))) {
    throw new Problem(
      'conflict',
      'no subscription can start until an admin has uploaded the opt-out list again: it was lost',
    );
  }
  // No name: a scope may test what the subscriber is not granted.
  if (await isAnyOutdated(tx, [grants.scope, filter].flatMap(tagsTestedBy)))
    throw new Problem(
      'conflict',
      'this cannot start until an admin has given again a tag that it depends on: it was lost',
    );
}

/** Gives a function that says why these grants do not allow a subscription, if they do not. */
async function subscriptionJudge(
  tx: Queryable,
  subscriber: Subscriber,
): Promise<(body: Subscription) => string | undefined> {
  const definitions = await loadDefinitions(tx);
  const fences = await loadFenceRefusals(tx, subscriber.id);
  const checkAudiences = await audienceCheck(tx, subscriber, definitions.tags);
  return (body) =>
    refusalBy(() => {
      check(body, subscriber.grants, definitions, fences);
      checkAudiences(body);
    });
}

async function pauseEach(
  tx: ConfigTransaction,
  subscriber: string,
  causeFor: (body: Subscription) => string | undefined,
): Promise<void> {
  for await (const row of eachSubscription(tx, "subscriber = $1 AND state = 'running'", subscriber)) {
    const cause = causeFor(row.body);
    if (cause) await takeOutOfForce(tx, row, 'paused', `${cause}, and it stays so until it is resumed`);
  }
}

/** Pauses, with the reason, each running subscription that the subscriber's grants no longer allow. */
export async function pauseDisallowed(tx: ConfigTransaction, subscriber: Subscriber): Promise<void> {
  const refusalOf = await subscriptionJudge(tx, subscriber);
  await pauseEach(tx, subscriber.id, (body) => {
    const refusal = refusalOf(body);
    return refusal && `a change of grants paused it (${refusal})`;
  });
}

/**
 * Pauses the subscriptions that read a position which no grant names. Cutting it from their matches is not enough,
 * as a filter tells it by matching. An edit can make a field or tag tell one, and 0.1.0 allowed such subscriptions.
 */
export async function pausePositionReaders(tx: ConfigTransaction): Promise<void> {
  for (const subscriber of await selectSubscribers(tx, 'true')) {
    if (!isConfined(subscriber.grants)) continue;
    const unconfined = { ...subscriber.grants, area: undefined, minFenceCells: undefined };
    const refusalOf = await subscriptionJudge(tx, subscriber);
    const otherRefusalOf = await subscriptionJudge(tx, { ...subscriber, grants: unconfined });
    await pauseEach(tx, subscriber.id, (body) => {
      const refusal = refusalOf(body);
      if (refusal === undefined || refusal === otherRefusalOf(body)) return undefined;
      return `it reads a position, which needs a grant that names the field or tag (${refusal})`;
    });
  }
}
