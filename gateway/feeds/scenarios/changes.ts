import type { ScenarioConfig } from '../../../shared/config/change.ts';
import type { ConfigTransaction } from '../../../shared/database/change-config.ts';
import { InputError } from '../../../shared/input-error.ts';
import { checkScenario } from '../../../shared/model/check-scenario.ts';
import { settingsThatReset } from '../../../shared/model/kept-state.ts';
import type { Scenario } from '../../../shared/model/scenario.ts';
import { didYouMean } from '../../../shared/near-name.ts';
import { isSameJson } from '../../http/merge-patch.ts';
import { notFound, Problem } from '../../http/problem.ts';
import type { Saved } from '../../http/saved.ts';
import { type EditOptions, refuseUnlessForced } from '../edits/force.ts';
import { dropsOfScenarioEdit } from '../edits/state-drops.ts';
import { refuseBreakage } from './breakage.ts';
import { type Definitions, loadDefinitions } from './definitions.ts';

/** With a new serial, it starts afresh. Returns the change's number. */
export async function writeScenario(
  tx: ConfigTransaction,
  id: string,
  config: ScenarioConfig,
): Promise<number> {
  const { serial, body } = config;
  await tx.query(
    `INSERT INTO scenarios (id, serial, source, body) VALUES ($1, $2, $3, $4)
     ON CONFLICT (id) DO UPDATE SET serial = $2, source = $3, body = $4`,
    [id, serial, body.source, JSON.stringify(body)],
  );
  return tx.recordChange('scenario', id, config);
}

export async function saveScenario(
  tx: ConfigTransaction,
  id: string,
  body: Scenario,
  options: EditOptions,
): Promise<Saved<Definitions>> {
  const before = await loadDefinitions(tx);
  const source = before.sources.get(body.source);
  if (!source)
    throw new InputError(
      `there is no source "${body.source}"${didYouMean(body.source, before.sources.keys())}`,
      ['source'],
    );
  checkScenario(body, { source: source.body, tags: before.tags });
  const old = before.scenarios.get(id);
  if (old && isSameJson(old.body, body)) return { value: before, isNew: false };

  const serial = old && settingsThatReset(old.body, body).length === 0 ? old.serial : await tx.nextSerial();
  const after = { ...before, scenarios: new Map(before.scenarios).set(id, { serial, body }) };
  if (old) await refuseBreakage(tx, options.dependents, [id], { before, after });
  if (old) refuseUnlessForced(await dropsOfScenarioEdit(tx, options.dependents, id, old.body, body), options);
  return { value: after, isNew: !old, change: await writeScenario(tx, id, { serial, body }) };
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
