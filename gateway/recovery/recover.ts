/** Makes Kafka agree with a PostgreSQL that was restored from a backup, or that has outlived it. */
import { actAs } from '../../shared/audit/actor.ts';
import type { Change } from '../../shared/config/change.ts';
import { changeConfig } from '../../shared/database/change-config.ts';
import { InputError } from '../../shared/input-error.ts';
import { MATCHERS_GROUP, TOPICS } from '../../shared/topics.ts';
import { findFork, readPublished } from '../relay/config-topic.ts';
import type { Services } from '../services.ts';
import { rebuild } from './rebuild.ts';
import { planRewinding, rewind } from './rewind.ts';

type Servers = Pick<Services, 'db' | 'kafka' | 'log' | 'signal'>;

export interface Recovery {
  /** What it would do. Empty if there is nothing to do. */
  plan: string[];
  run(): Promise<void>;
}

const ACTOR = { name: 'weir recover' };

function describeStep({ kind, key, value }: Change): string {
  return `${value === null ? 'delete ' : 'restore'} ${kind}${kind === 'opt-out' ? '' : ` ${key}`}`;
}

async function refuseRunning({ db, kafka }: Servers, isRebuilding: boolean): Promise<void> {
  const relays = await db.query(
    'SELECT FROM pg_replication_slots WHERE active AND database = current_database()',
  );
  if (relays.length > 0) throw new InputError('A gateway is running. Stop every role first.');
  if (isRebuilding && (await kafka.admin.hasMembers(MATCHERS_GROUP)))
    throw new InputError('A matcher is running, or has only just died. Stop every role first.');
}

export async function planRecovery(servers: Servers, rebuildFromMs: number | undefined): Promise<Recovery> {
  const { db, kafka, signal, log } = servers;
  const guarded = (work: () => Promise<void>) => async (): Promise<void> => {
    await refuseRunning(servers, rebuildFromMs !== undefined);
    await actAs(ACTOR, work);
  };
  if (rebuildFromMs !== undefined) {
    const plan = [
      "delete what is left of the shards' state and held matches, and the archive's events",
      "make Weir's topics again, with the rules that PostgreSQL has",
      `read every source from ${new Date(rebuildFromMs).toISOString()}`,
    ];
    return { plan, run: guarded(() => rebuild(servers, rebuildFromMs)) };
  }
  const published =
    (await kafka.admin.offsetsIfAny(TOPICS.config)).length > 0 && (await readPublished(kafka, signal, log));
  if (!published || published.lastNumber === 0)
    throw new InputError(
      `Kafka has no rules in ${TOPICS.config}. If it has lost them, add --rebuild-from TIME.`,
    );
  const fork = await findFork(db, published);
  if (fork === undefined) return { plan: [], run: async () => {} };
  const stored = await db.query<Change>(
    'SELECT number, kind, key, value FROM outbox WHERE forgotten_at IS NULL ORDER BY number',
  );
  const rewinding = planRewinding(stored, published.changes);
  return {
    plan: [
      `take over changes ${fork} to ${published.lastNumber} from Kafka, and keep the ${rewinding.newerOptOuts.length} opt-outs among them`,
      ...rewinding.steps.map(describeStep),
    ],
    run: guarded(() => changeConfig(db, (tx) => rewind(tx, published, fork, rewinding))),
  };
}
