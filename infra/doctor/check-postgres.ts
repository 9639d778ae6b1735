import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { findFork, readPublished } from '../../gateway/sync/relay/config-topic.ts';
import { lastChangeNumber } from '../../shared/database/change-config.ts';
import { directUrlOf, openRolesDatabase } from '../../shared/database/database.ts';
import { TOPICS } from '../../shared/topics.ts';
import type { Servers } from '../client/servers.ts';
import { type Finding, judged, tried } from './finding.ts';

const MIN_MAJOR = 14;
const CONNECT_TIMEOUT_MS = 5000;
const LOCK_TIMEOUT_MS = 5000;
const LOCK_NOT_AVAILABLE = '55P03';

/** As the relay does. A temporary slot goes with its connection. False if it may, but had to wait too long. */
async function holdSlot(url: string): Promise<boolean> {
  const options = {
    connectionString: url,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    lock_timeout: LOCK_TIMEOUT_MS,
    replication: 'database',
  };
  const client = new pg.Client(options);
  client.on('error', () => {});
  await client.connect();
  const name = `weir_doctor_${randomBytes(6).toString('hex')}`;
  try {
    await client.query(`CREATE_REPLICATION_SLOT ${name} TEMPORARY LOGICAL pgoutput`);
    return true;
  } catch (error) {
    if (error instanceof pg.DatabaseError && error.code === LOCK_NOT_AVAILABLE) return false;
    throw error;
  } finally {
    await client.end();
  }
}

async function* checkSlot(url: string, account: string): AsyncIterable<Finding> {
  let isPrompt = true;
  const hold = async (): Promise<void> => {
    isPrompt = await holdSlot(url);
  };
  yield tried(
    'hold a replication slot',
    hold,
    `ALTER ROLE ${account} REPLICATION; and leave one of max_replication_slots and of max_wal_senders free.`,
  );
  if (isPrompt) return;
  const mend = 'A gateway that must make its slot relays no rules until then. See pg_stat_activity.';
  yield { grade: 'warning', text: 'a new slot must wait for a long transaction to end', mend };
}

function checkPooler({ db, settings }: Servers): Promise<Finding> {
  const compare = async (): Promise<void> => {
    const pooled = openRolesDatabase(settings, 'weir-command');
    const sql = 'SELECT current_database() || extract(epoch FROM pg_postmaster_start_time()) AS id';
    const [[own], [other]] = await Promise.all(
      [db, pooled].map((each) => each.query<{ id: string }>(sql)),
    ).finally(pooled.close);
    if (own.id !== other.id) throw new Error('it leads to another');
  };
  const mend = 'WEIR_POSTGRES_URL and WEIR_POSTGRES_DIRECT_URL must lead to one database.';
  return tried('reach the same database through the pooler', compare, mend);
}

async function* checkAgreement({ db, kafka, signal, log }: Servers): AsyncIterable<Finding> {
  const topics = await kafka.admin
    .offsetsIfAny(TOPICS.config)
    // Kafka's own checks report this.
    .catch(() => undefined);
  if (topics === undefined) return;
  const published =
    topics.length > 0 &&
    (await readPublished(kafka, AbortSignal.any([signal, AbortSignal.timeout(30_000)]), log));
  const isSetUp = (await db.query("SELECT WHERE to_regclass('outbox') IS NOT NULL")).length > 0;
  if (!published || published.lastNumber === 0) {
    if (isSetUp && (await lastChangeNumber(db)) > 0) {
      const mend =
        'Check WEIR_KAFKA_BROKERS. If Kafka has lost them, run "weir recover --rebuild-from TIME".';
      yield { grade: 'fault', text: 'has rules, and Kafka has none', mend };
    }
    return;
  }
  const fork = isSetUp ? await findFork(db, published) : 1;
  yield judged(
    fork === undefined,
    fork === undefined ? 'has every change that Kafka has' : `lacks change ${fork}, which Kafka has`,
    'It is an older copy, or belongs to another cluster. Check WEIR_POSTGRES_URL, or see "weir recover --help".',
  );
}

export async function* checkPostgres(servers: Servers): AsyncIterable<Finding> {
  const { db, settings } = servers;
  const connection = await tried(
    'sign in',
    () => db.query('SELECT'),
    'Check WEIR_POSTGRES_URL and pg_hba.conf. Behind a pooler, WEIR_POSTGRES_DIRECT_URL must name the server itself.',
  );
  yield connection;
  if (connection.grade !== 'ok') return;
  const [server] = await db.query<
    Record<'walLevel' | 'encoding' | 'keptWal' | 'account' | 'database', string> & {
      major: number;
      mayCreate: boolean | null;
      isStandby: boolean;
    }
  >(
    `SELECT current_setting('server_version_num')::int / 10000 AS major, current_setting('wal_level') AS "walLevel",
       current_setting('server_encoding') AS encoding, current_setting('max_slot_wal_keep_size', true) AS "keptWal",
       quote_ident(current_user) AS account, quote_ident(current_database()) AS database, pg_is_in_recovery() AS "isStandby",
       has_database_privilege(current_database(), 'CREATE') AND has_schema_privilege(current_schema(), 'CREATE') AS "mayCreate"`,
  );
  const { major, walLevel, encoding, keptWal, account, database, mayCreate, isStandby } = server;
  yield judged(major >= MIN_MAJOR, `the version is ${major}`, `Upgrade to ${MIN_MAJOR} or later.`);
  yield judged(
    !isStandby,
    `it is a ${isStandby ? 'standby' : 'primary'}`,
    'Name the primary in WEIR_POSTGRES_URL.',
  );
  yield judged(
    encoding === 'UTF8',
    `the encoding is ${encoding}`,
    "Use a database made with ENCODING 'UTF8'.",
  );
  yield judged(
    walLevel === 'logical',
    `wal_level is ${walLevel}`,
    'ALTER SYSTEM SET wal_level = logical; then restart the server.',
  );
  yield judged(
    mayCreate === true,
    `${mayCreate ? 'can' : 'cannot'} create tables and a publication`,
    `ALTER DATABASE ${database} OWNER TO ${account};`,
  );
  if (walLevel === 'logical') yield* checkSlot(directUrlOf(settings), account);
  if (settings.WEIR_POSTGRES_DIRECT_URL) yield checkPooler(servers);
  yield judged(
    keptWal !== '-1',
    `max_slot_wal_keep_size is ${keptWal}`,
    'Set it, to 1GB say. As it is, the WAL grows for as long as no gateway runs.',
    'warning',
  );
  yield* checkAgreement(servers);
}
