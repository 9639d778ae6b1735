/** Makes Kafka agree with a PostgreSQL that was restored from a backup, or that has outlived it. */
import { actAs } from '../../shared/audit/actor.ts';
import type { Change } from '../../shared/config/change.ts';
import { changeConfig } from '../../shared/database/change-config.ts';
import { ROLES_APPLICATION_NAME } from '../../shared/database/database.ts';
import { InputError } from '../../shared/input-error.ts';
import { MATCHERS_GROUP, TOPICS } from '../../shared/topics.ts';
import { findFork, readPublished } from '../relay/config-topic.ts';
import type { Services } from '../services.ts';
import { describeClosures, findClosures, keepClosed } from './closures.ts';
import { findMissingTables } from './missing-files.ts';
import { rebuild } from './rebuild.ts';
import { planRewinding, rewind } from './rewind.ts';
import { adoptStrays, describeStrays, findStrays } from './strays.ts';

type Servers = Pick<Services, 'db' | 'kafka' | 'log' | 'signal' | 'store'>;

export interface Recovery {
  /** What it would do. Empty if there is nothing to do. */
  plan: string[];
  /** The tables that the shards will look for in storage, and not find. */
  missing: string[];
  run(): Promise<void>;
}

const ACTOR = { name: 'weir recover' };

function describeStep({ kind, key, value }: Change): string {
  return `${value === null ? 'delete ' : 'restore'} ${kind}${kind === 'opt-out' ? '' : ` ${key}`}`;
}

/** Call it before anything is changed. A gateway on a restored database holds no slot, but it is connected. */
export async function refuseRunning({ db, kafka }: Servers, isRebuilding: boolean): Promise<void> {
  const roles = await db.query(
    'SELECT FROM pg_stat_activity WHERE application_name = $1 AND datname = current_database()',
    [ROLES_APPLICATION_NAME],
  );
  if (roles.length > 0) throw new InputError('A role is connected to PostgreSQL. Stop every role first.');
  if (isRebuilding && (await kafka.admin.hasMembers(MATCHERS_GROUP)))
    throw new InputError('A matcher is running, or has only just died. Stop every role first.');
}

export async function planRecovery(servers: Servers, rebuildFromMs: number | undefined): Promise<Recovery> {
  const { db, kafka, store, signal, log } = servers;
  const stored = await db.query<Change>(
    'SELECT number, kind, key, value FROM outbox WHERE forgotten_at IS NULL ORDER BY number',
  );
  if (rebuildFromMs !== undefined) {
    const plan = [
      "delete what is left of the shards' state and held matches, and the archive's events",
      "make Weir's topics again, with the rules that PostgreSQL has",
      `read every source from ${new Date(rebuildFromMs).toISOString()}`,
    ];
    const missing = await findMissingTables(store, stored);
    return { plan, missing, run: () => actAs(ACTOR, () => rebuild(servers, rebuildFromMs)) };
  }
  const published =
    (await kafka.admin.offsetsIfAny(TOPICS.config)).length > 0 && (await readPublished(kafka, signal, log));
  if (!published || published.lastNumber === 0)
    throw new InputError(
      `Kafka has no rules in ${TOPICS.config}. If it has lost them, add --rebuild-from TIME.`,
    );
  const fork = await findFork(db, published);
  const strays = await findStrays(servers, published.changes);
  const missing = await findMissingTables(store, published.changes);
  if (fork === undefined)
    return {
      plan: describeStrays(strays),
      missing,
      run: () => changeConfig(db, (tx) => adoptStrays(tx, strays)),
    };
  const closures = await findClosures(servers, stored, published.changes, fork);
  const keepsList = typeof closures.newerList === 'object';
  const isRewound = ({ kind }: Change): boolean => !(keepsList && kind === 'opt-out-list');
  const rewinding = planRewinding(stored.filter(isRewound), published.changes.filter(isRewound));
  return {
    plan: [
      `take over changes ${fork} to ${published.lastNumber} from Kafka, and keep the ${rewinding.newerOptOuts.length} opt-outs among them`,
      ...describeClosures(closures),
      ...[...rewinding.movedSources.keys()].map(
        (id) => `keep    source ${id} on the cluster that it moved to`,
      ),
      ...rewinding.steps.map(describeStep),
      ...describeStrays(strays),
    ],
    missing,
    run: () =>
      actAs(ACTOR, () =>
        changeConfig(db, async (tx) => {
          await rewind(tx, published, fork, rewinding);
          await keepClosed(tx, closures);
          await adoptStrays(tx, strays);
        }),
      ),
  };
}
