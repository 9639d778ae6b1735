/**
 * Brings a restored database up to Kafka, in one transaction: what must stand is written into the database by the
 * ordinary means, and the config is then led from what Kafka has to what the database says.
 */

import type { Change } from '../../../shared/config/change.ts';
import { latestOf } from '../../../shared/config/latest.ts';
import type { PublishedConfig } from '../../../shared/config/published-config.ts';
import { type ConfigTransaction, changeConfig } from '../../../shared/database/change-config.ts';
import { setBehindKafka } from '../../../shared/database/cluster.ts';
import type { Database, Queryable } from '../../../shared/database/database.ts';
import { markOutdated } from '../../../shared/tags/outdated.ts';
import type { Services } from '../../sync/services.ts';
import { keepAccounts } from './keep-accounts.ts';
import { keepAdminPauses } from './keep-admin-pauses.ts';
import { keepLists } from './keep-lists.ts';
import { keepRules } from './keep-rules.ts';
import { keepSubscriptions } from './keep-subscriptions.ts';
import { keepTestedTags } from './keep-tags.ts';
import { measureNewerTables } from './newer-tables.ts';
import { planRewinding, rewind } from './rewind.ts';
import { SinceBackup } from './since.ts';
import { adoptStrays, describeStrays, findStrays } from './strays.ts';

export interface Takeover {
  plan: string[];
  /** The config that it ends in. */
  outcome: Change[];
  /** The tables from after the backup that stay in force. */
  keptDirectories: string[];
  run(tx: ConfigTransaction): Promise<unknown>;
}

interface Sides {
  stored: Change[];
  published: PublishedConfig;
  /** Undefined if the database has every change that Kafka has. */
  fork: number | undefined;
  firstShardCount: number;
}

export const selectStored = (db: Queryable): Promise<Change[]> =>
  db.query('SELECT number, kind, key, value FROM outbox WHERE forgotten_at IS NULL ORDER BY number');

/** Does the work and takes it back, so that the plan is what will happen, and not a second account of it. */
async function rehearse<T>(db: Database, work: (tx: ConfigTransaction) => Promise<T>): Promise<T> {
  return changeConfig(db, async (tx) => {
    await tx.query('SAVEPOINT rehearsal');
    const result = await work(tx);
    await tx.query('ROLLBACK TO rehearsal');
    return result;
  });
}

function describeStep({ kind, key, value }: Change): string[] {
  if (kind === 'safeguard' || (kind === 'subscription' && value?.activation === null)) return [];
  return [`${value === null ? 'delete ' : 'restore'} ${kind}${kind === 'opt-out' ? '' : ` ${key}`}`];
}

export async function planTakeover(
  { db, kafka, store }: Pick<Services, 'db' | 'kafka' | 'store'>,
  { stored, published, fork, firstShardCount }: Sides,
): Promise<Takeover> {
  const { changes, lastNumber } = published;
  const [topicNames, acls] = await Promise.all([
    kafka.admin.listTopics(),
    kafka.admin.listAcls({ resourceType: 'topic', pattern: 'prefixed', operation: 'read' }),
  ]);
  if (fork === undefined) {
    const strays = await findStrays(db, { topicNames, acls }, changes);
    return {
      plan: describeStrays(strays),
      outcome: stored,
      keptDirectories: [],
      run: (tx) => adoptStrays(tx, strays),
    };
  }
  const since = new SinceBackup(stored, changes, fork);
  const sizes = await measureNewerTables({ store, firstShardCount }, since);

  const run = async (tx: ConfigTransaction): Promise<Pick<Takeover, 'plan' | 'outcome'>> => {
    await setBehindKafka(tx, false);
    const kept = await keepAccounts(tx, since, new Set(acls.map(({ name }) => name)));
    const strays = await findStrays(tx, { topicNames, acls }, changes);
    await adoptStrays(tx, strays);
    kept.push(...(await keepRules(tx, since)));
    const lists = await keepLists(tx, since, sizes);
    const tags = await keepTestedTags(tx, since, sizes);
    kept.push(...lists.plan, ...tags.plan, ...(await keepSubscriptions(tx, since, { ...lists, ...tags })));
    kept.push(...(await keepAdminPauses(tx, since)));
    const rewinding = planRewinding(await selectStored(tx), changes, fork);
    await rewind(tx, published, fork, rewinding);
    await markOutdated(tx, tags.lostTags);
    return {
      plan: [
        `take over changes ${fork} to ${lastNumber} from Kafka, and keep the ${rewinding.newerOptOuts.length} opt-outs among them`,
        ...kept,
        ...rewinding.steps.flatMap(describeStep),
        ...describeStrays(strays),
      ],
      outcome: await selectStored(tx),
    };
  };
  const { plan, outcome } = await rehearse(db, run);
  const inForce = new Set(
    latestOf(outcome).map(({ value }) => (value && 'directory' in value ? value.directory : '')),
  );
  return { plan, outcome, keptDirectories: [...sizes.keys()].filter((key) => inForce.has(key)), run };
}
