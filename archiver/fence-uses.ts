/**
 * When each fence was in use on a source, and so had visits there. That turns on all of a subscriber's subscriptions,
 * and not only on the one that a question is about. Reconciliation reads this, so it shares no logic with the core.
 */
import { type Change, ownedKey, type SubscriptionConfig } from '../shared/config/change.ts';
import type { Queryable } from '../shared/database/database.ts';
import { selectChanges } from './past-config.ts';
import type { Span, Versions } from './reconcile/versions.ts';

const subscriptionsIn = (changes: readonly Change[]): SubscriptionConfig[] =>
  changes.flatMap(({ kind, value }) => (kind === 'subscription' && value ? value : []));

export const inOrder = (changes: Change[]): Change[] => changes.sort((a, b) => a.number - b.number);

/** Adds every kept version of the other subscriptions that name the same fences as these, and of their scenarios. */
export async function withFellowUsers(db: Queryable, changes: readonly Change[]): Promise<Change[]> {
  const users = subscriptionsIn(changes).filter(({ body }) => body.params.fences !== undefined);
  if (users.length === 0) return [...changes];
  // It is searched as text, and may find too many: PostgreSQL refuses to read JSON that holds an escaped NUL.
  const named = await db.query<{ key: string }>(
    `SELECT DISTINCT key FROM outbox WHERE kind = 'subscription' AND split_part(key, '/', 1) = ANY($1)
       AND EXISTS (SELECT FROM unnest(string_to_array(value::text, '"')) AS word WHERE word = ANY($2))`,
    [
      [...new Set(users.map(({ subscriber }) => subscriber))],
      [...new Set(users.flatMap(({ body }) => body.params.fences ?? []))],
    ],
  );
  const fellows = await selectChanges(db, { subscription: named.map(({ key }) => key) });
  const scenario = [...new Set(subscriptionsIn(fellows).map(({ body }) => body.scenario))];
  const all = [...fellows, ...(await selectChanges(db, { scenario })), ...changes];
  return inOrder([...new Map(all.map((change) => [change.number, change])).values()]);
}

/** By source id, and then by fence key. Each fence's spans are in order, with a gap between any two. */
export type PastUses = ReadonlyMap<string, ReadonlyMap<string, readonly Span[]>>;

const known = new WeakMap<Versions, PastUses>();

/** The versions must be those of `withFellowUsers`. */
export function pastUsesIn(versions: Versions): PastUses {
  const uses = known.get(versions) ?? findUses(versions);
  known.set(versions, uses);
  return uses;
}

function findUses(versions: Versions): PastUses {
  const held = versions.of('subscription').flatMap(({ from, until, value }) => {
    if (value.hasEnded || value.pausedByAdmin) return [];
    return versions
      .of('scenario', value.body.scenario)
      .filter((scenario) => scenario.from < until && from < scenario.until)
      .map((scenario) => ({
        value,
        sourceId: scenario.value.body.source,
        // Under 0.1.0 a fence had visits from the moment that it was stored.
        from: value.hasEnded === undefined ? 0 : Math.max(from, scenario.from),
        until: Math.min(until, scenario.until),
      }));
  });
  const uses = new Map<string, Map<string, Span[]>>();
  for (const { value, sourceId, from, until } of held.sort((a, b) => a.from - b.from)) {
    const byFence = uses.get(sourceId) ?? new Map<string, Span[]>();
    uses.set(sourceId, byFence);
    for (const id of value.body.params.fences ?? []) {
      const key = ownedKey(value.subscriber, id);
      const spans = byFence.get(key) ?? [];
      byFence.set(key, spans);
      const last = spans.at(-1);
      if (last !== undefined && from <= last.until) last.until = Math.max(last.until, until);
      else spans.push({ from, until });
    }
  }
  return uses;
}
