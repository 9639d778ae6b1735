import { type Change, ownedKey } from '../shared/config/change.ts';
import type { Queryable } from '../shared/database/database.ts';
import { subscriptionBody } from '../shared/model/subscription.ts';
import { inOrder, pastUsesIn, withFellowUsers } from './fence-uses.ts';
import { Versions } from './reconcile/versions.ts';

/** No id can begin so. */
const STAND_IN = '#';

/**
 * Adds paused subscriptions that keep the changes' fences in use just while they really were. The core then has the
 * visits that the matcher had, and no rule but those of the changes.
 */
export async function withStandIns(db: Queryable, changes: readonly Change[]): Promise<Change[]> {
  return inOrder([...standInsFor(changes, await withFellowUsers(db, changes)), ...changes]);
}

export function standInsFor(changes: readonly Change[], withFellows: readonly Change[]): Change[] {
  const fences = new Map(
    changes.flatMap(({ kind, key, value }) => (kind === 'fence' && value ? [[key, value]] : [])),
  );
  return [...pastUsesIn(new Versions(withFellows))].flatMap(([source, byFence]): Change[] => {
    const scenario = STAND_IN + source;
    const defaults = subscriptionBody.parse({ scenario: source });
    const standIns = [...fences].flatMap(([fenceKey, { subscriber, id: fenceId }]) => {
      const id = `${scenario}/${fenceId}`;
      const body = { ...defaults, scenario, params: { fences: [fenceId] } };
      const value = { serial: 0, subscriber, id, body, topic: '', activation: null };
      const change = { kind: 'subscription', key: ownedKey(subscriber, id) } as const;
      return (byFence.get(fenceKey) ?? []).flatMap(({ from, until }): Change[] => [
        { ...change, number: from, value },
        ...(until === Infinity ? [] : [{ ...change, number: until, value: null }]),
      ]);
    });
    if (standIns.length === 0) return [];
    const value = { serial: 0, body: { source, kind: 'enter' } } as const;
    return [{ number: 0, kind: 'scenario', key: scenario, value }, ...standIns];
  });
}
