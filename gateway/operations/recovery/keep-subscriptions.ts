/** A subscription runs after a recovery only as it ran just before. Any other is kept, but paused, with the reason. */
import { findAudience } from '../../../shared/audiences/rows.ts';
import { ownedKey, type SubscriptionConfig } from '../../../shared/config/change.ts';
import type { ConfigTransaction } from '../../../shared/database/change-config.ts';
import type { Area } from '../../../shared/geo/area.ts';
import type { Subscription } from '../../../shared/model/subscription.ts';
import { tagsTestedBy } from '../../../shared/tags/tag-use.ts';
import type { Subscriber } from '../../access/subscribers/model.ts';
import { selectSubscribers } from '../../access/subscribers/queries.ts';
import { loadDefinitions } from '../../feeds/scenarios/definitions.ts';
import { isSameJson } from '../../http/merge-patch.ts';
import { pauseDisallowed } from '../../subscriptions/allowed.ts';
import {
  eachSubscription,
  type SubscriptionRow,
  takeOutOfForce,
  writeSubscription,
} from '../../subscriptions/queries.ts';
import type { KeptLists } from './keep-lists.ts';
import type { KeptTags } from './keep-tags.ts';
import type { SinceBackup } from './since.ts';

const audiencesOf = ({ audience, excludeAudience }: Subscription): string[] =>
  [audience, excludeAudience].filter((id) => id !== undefined);

/** Whether the database has all that the newer version refers to. */
async function canKeep(
  tx: ConfigTransaction,
  old: SubscriptionRow,
  { body, topic }: SubscriptionConfig,
): Promise<boolean> {
  const fences = body.params.fences ?? [];
  const found = await tx.query(
    'SELECT FROM fences WHERE subscriber = $1 AND id = ANY($2) UNION ALL SELECT FROM delivery_topics WHERE name = $3',
    [old.subscriber, fences, topic],
  );
  for (const id of audiencesOf(body)) if (!(await findAudience(tx, old.subscriber, id))) return false;
  return body.scenario === old.body.scenario && found.length === fences.length + 1;
}

async function takeNewer(
  tx: ConfigTransaction,
  old: SubscriptionRow,
  newer: SubscriptionConfig,
): Promise<SubscriptionRow> {
  await tx.query('UPDATE subscriptions SET serial = $2 WHERE serial = $1', [old.serial, newer.serial]);
  // If it is to be paused, that comes next.
  const activation = old.activation === null ? null : (newer.activation ?? old.activation);
  const { endsAt } = newer.body;
  const endsInFuture = endsAt === old.body.endsAt ? old.endsInFuture : Date.parse(endsAt ?? '') > Date.now();
  return (await writeSubscription(tx, { ...old, ...newer, activation, endsInFuture })).row;
}

async function movedFences(tx: ConfigTransaction, since: SinceBackup): Promise<Set<string>> {
  const moved = new Set<string>();
  for (const { kind, key, value } of since.newerOfKind('fence')) {
    if (kind !== 'fence' || value === null) continue;
    const [old] = await tx.query<{ area: Area }>(
      'SELECT area FROM fences WHERE subscriber = $1 AND id = $2',
      [value.subscriber, value.id],
    );
    if (!isSameJson(old?.area, value.area)) moved.add(key);
  }
  return moved;
}

/** Returns its lines of the plan. */
export async function keepSubscriptions(
  tx: ConfigTransaction,
  since: SinceBackup,
  losses: KeptLists & KeptTags,
): Promise<string[]> {
  const moved = await movedFences(tx, since);
  const { scenarios } = await loadDefinitions(tx);
  function whatWentBack({ id: owner, grants }: Subscriber, body: Subscription): string | undefined {
    const fence = body.params.fences?.find((id) => moved.has(ownedKey(owner, id)));
    if (fence) return `the fence "${fence}" went back to an earlier shape`;
    const audience = audiencesOf(body).find((id) => losses.lostAudiences.has(ownedKey(owner, id)));
    if (audience) return `the audience "${audience}" went back to an earlier list`;
    const tested = losses.lostTags.size > 0 ? [grants.scope, scenarios.get(body.scenario)?.body.filter] : [];
    if (tested.flatMap(tagsTestedBy).some((tag) => losses.lostTags.has(tag)))
      return 'a tag that its scope or its scenario tests went back to an earlier version';
    return losses.isOptOutListLost && !grants.optOutExempt ? 'the newest opt-out list was lost' : undefined;
  }

  const plan: string[] = [];
  for (const owner of await selectSubscribers(tx, 'true ORDER BY id')) {
    const rows: SubscriptionRow[] = [];
    for await (const row of eachSubscription(tx, 'subscriber = $1', owner.id)) rows.push(row);
    let needsCheck = since.newer('subscriber', owner.id) !== undefined;
    for (let row of rows.sort((a, b) => (a.id < b.id ? -1 : 1))) {
      const key = ownedKey(owner.id, row.id);
      const newer = since.newer('subscription', key);
      let reason = since.isDeleted('subscription', key) ? 'it had been deleted' : undefined;
      if (newer?.activation === null) reason = 'it had been paused, or had ended';
      if (newer && !isSameJson([row.serial, row.body], [newer.serial, newer.body])) {
        if (since.isContested('subscription', key) || !(await canKeep(tx, row, newer))) {
          reason ??= 'its last edit was lost';
        } else {
          row = await takeNewer(tx, row, newer);
          needsCheck = true;
          plan.push(`keep    the newer subscription ${key}`);
        }
      }
      reason ??= whatWentBack(owner, row.body);
      // What only an admin's pause stops would run once that is lifted, so it needs the reason too.
      if (reason === undefined || row.reason !== null) continue;
      await takeOutOfForce(tx, row, 'paused', `a recovery from a backup paused it: ${reason}`);
      plan.push(`pause   subscription ${key}: ${reason}`);
    }
    if (needsCheck) await pauseDisallowed(tx, owner);
  }
  return plan;
}
