/** Makes Kafka and storage agree with a PostgreSQL that was restored from a backup, or that has outlived them. */

import { actAs } from '../../../shared/audit/actor.ts';
import type { PublishedConfig } from '../../../shared/config/published-config.ts';
import { changeConfig, lastChangeNumber } from '../../../shared/database/change-config.ts';
import { readLayout } from '../../../shared/database/cluster.ts';
import { ROLES_APPLICATION_NAME } from '../../../shared/database/database.ts';
import { InputError } from '../../../shared/input-error.ts';
import { MATCHERS_GROUP, TOPICS } from '../../../shared/topics.ts';
import { findFork, readPublished } from '../../sync/relay/config-topic.ts';
import type { Services } from '../../sync/services.ts';
import { describeLedgers, findGone, findUnlisted, mendLedgers } from './ledgers.ts';
import { findMissingTables } from './missing-files.ts';
import { rebuild } from './rebuild.ts';
import { findRepetition, prepareRepetition } from './repeat-erasures.ts';
import { planTakeover, selectStored } from './take-over.ts';

type Servers = Pick<Services, 'db' | 'kafka' | 'log' | 'signal' | 'store'>;

export interface Recovery {
  /** What it would do. Empty if there is nothing to do. */
  plan: string[];
  /** The tables that the shards will look for in storage, and not find. */
  missing: string[];
  /** Returns the jobs that clear the restored tables of erased people. They must have run before any role starts. */
  run(): Promise<string[]>;
}

const ACTOR = { name: 'weir recover' };

/** Call it before anything is changed. A gateway on a restored database holds no slot, but it is connected. */
export async function refuseRunning({ db, kafka }: Servers, isRebuilding: boolean): Promise<void> {
  const roles = await db.query(
    'SELECT FROM pg_stat_activity WHERE application_name = $1 AND datname = current_database()',
    [ROLES_APPLICATION_NAME],
  );
  if (roles.length > 0)
    throw new InputError(
      'A role is connected to PostgreSQL. Stop every role first. A pooler must close its idle connections too.',
    );
  if (isRebuilding && (await kafka.admin.hasMembers(MATCHERS_GROUP)))
    throw new InputError('A matcher is running, or has only just died. Stop every role first.');
}

async function findPublished({ kafka, signal, log }: Servers): Promise<PublishedConfig | undefined> {
  if ((await kafka.admin.offsetsIfAny(TOPICS.config)).length === 0) return undefined;
  const published = await readPublished(kafka, signal, log);
  return published.lastNumber > 0 ? published : undefined;
}

/** The config that Kafka is to go on from. A rebuild has none, but must not throw away what only Kafka knows. */
async function startingPoint(servers: Servers, isRebuilding: boolean): Promise<PublishedConfig | undefined> {
  const published = await findPublished(servers);
  if (!published && !isRebuilding)
    throw new InputError(
      `Kafka has no rules in ${TOPICS.config}. If it has lost them, add --rebuild-from TIME.`,
    );
  if (!published || !isRebuilding) return published;
  if (published.lastNumber <= (await lastChangeNumber(servers.db))) return undefined;
  throw new InputError(
    'Kafka has changes that PostgreSQL lacks, and erasures or revocations may be among them. ' +
      'Run "weir recover --yes" first, without --rebuild-from.',
  );
}

const describeRebuild = (fromMs: number): string[] => [
  "delete what is left of the shards' state and held matches, and the archive's events",
  "make Weir's topics again, with the rules that PostgreSQL has",
  `read every source from ${new Date(fromMs).toISOString()}`,
];

export async function planRecovery(servers: Servers, rebuildFromMs: number | undefined): Promise<Recovery> {
  const { db, store } = servers;
  const published = await startingPoint(servers, rebuildFromMs !== undefined);
  const [stored, { firstShardCount }] = await Promise.all([selectStored(db), readLayout(db)]);
  const fork = published && (await findFork(db, published));
  const takeover = published && (await planTakeover(servers, { stored, published, fork, firstShardCount }));
  const inKafka = published?.changes ?? [];
  const missing = await findMissingTables({ store, firstShardCount }, [inKafka, takeover?.outcome ?? stored]);
  const unlisted = await findUnlisted(servers, takeover?.keptDirectories ?? []);
  // While tables are missing the copy may be unfinished, and nothing is given up for lost.
  const gone = missing.length > 0 ? { archiveFiles: [], rollbacks: [] } : await findGone(servers);
  const repetition = await findRepetition(db, [stored, inKafka], fork);
  const erasedCount = repetition.subjects.length;

  async function run(): Promise<string[]> {
    const repeatErasures = await prepareRepetition(store, repetition);
    const jobs = await changeConfig(db, async (tx) => {
      await takeover?.run(tx);
      await mendLedgers(tx, unlisted, gone);
      return repeatErasures(tx);
    });
    if (rebuildFromMs !== undefined) await rebuild(servers, rebuildFromMs);
    return jobs;
  }
  return {
    plan: [
      ...(rebuildFromMs === undefined ? [] : describeRebuild(rebuildFromMs)),
      ...(takeover?.plan ?? []),
      ...(erasedCount > 0 ? [`erase   ${erasedCount} subjects again`] : []),
      ...describeLedgers(unlisted, gone),
    ],
    missing,
    run: () => actAs(ACTOR, run),
  };
}
