import type { ConfigTransaction } from '../../shared/database/change-config.ts';
import { InputError } from '../../shared/input-error.ts';
import { checkScenario } from '../../shared/model/check-scenario.ts';
import type { Scenario } from '../../shared/model/scenario.ts';
import { isSameJson } from '../http/merge-patch.ts';
import { notFound, Problem } from '../http/problem.ts';
import type { Saved } from '../http/saved.ts';
import { refuseBreakage } from './breakage.ts';
import { loadRulebook, type Rulebook } from './rulebook.ts';

/** The part of a scenario that gives its state a meaning. */
const stateful = ({ filter: _filter, description: _description, ...rest }: Scenario): object => rest;

export async function saveScenario(
  tx: ConfigTransaction,
  id: string,
  body: Scenario,
): Promise<Saved<Rulebook>> {
  const before = await loadRulebook(tx);
  const source = before.sources.get(body.source);
  if (!source) throw new InputError(`there is no source "${body.source}"`, ['source']);
  checkScenario(body, { source: source.body, tags: before.tags });
  const old = before.scenarios.get(id);
  if (old && isSameJson(old.body, body)) return { value: before, isNew: false };

  const serial = old && isSameJson(stateful(old.body), stateful(body)) ? old.serial : await tx.nextSerial();
  const after = { ...before, scenarios: new Map(before.scenarios).set(id, { serial, body }) };
  if (old) await refuseBreakage(tx, [id], { before, after });
  await tx.query(
    `INSERT INTO scenarios (id, serial, source, body) VALUES ($1, $2, $3, $4)
     ON CONFLICT (id) DO UPDATE SET serial = $2, source = $3, body = $4`,
    [id, serial, body.source, JSON.stringify(body)],
  );
  return { value: after, isNew: !old, change: await tx.recordChange('scenario', id, { serial, body }) };
}

export async function deleteScenario(tx: ConfigTransaction, id: string): Promise<number> {
  const [user] = await tx.query<{ subscriber: string; id: string }>(
    'SELECT subscriber, id FROM subscriptions WHERE scenario = $1 LIMIT 1',
    [id],
  );
  if (user)
    throw new Problem('in-use', `the subscription "${user.id}" of "${user.subscriber}" uses this scenario`);
  const deleted = await tx.query('DELETE FROM scenarios WHERE id = $1 RETURNING id', [id]);
  if (deleted.length === 0) throw notFound('scenario', id);
  return tx.recordChange('scenario', id, null);
}
