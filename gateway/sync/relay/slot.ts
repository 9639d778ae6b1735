import pg from 'pg';
import type { Logger } from 'pino';
import type { Queryable } from '../../../shared/database/database.ts';

const OBJECT_IN_USE = '55006';
const DUPLICATE_OBJECT = '42710';
const UNDEFINED_OBJECT = '42704';
const CONNECT_TIMEOUT_MS = 5000;
const WAIT_REPORT_INTERVAL_MS = 5000;

export interface SlotContext {
  db: Queryable;
  postgresUrl: string;
  signal: AbortSignal;
  log: Pick<Logger, 'warn'>;
}

/** Whether another gateway got to the slot first. */
export function isLostRace(error: unknown): boolean {
  return error instanceof pg.DatabaseError && [OBJECT_IN_USE, DUPLICATE_OBJECT].includes(error.code ?? '');
}

/**
 * PostgreSQL makes a slot only once the writing transactions that are open in any of its databases have ended. A try
 * that gave up would wait for the next ones, so this has a connection of its own, with no time limit.
 */
async function createSlot(name: string, { db, postgresUrl, signal, log }: SlotContext): Promise<void> {
  const client = new pg.Client({
    connectionString: postgresUrl,
    application_name: 'weir relay',
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    // With no time limit, only this notices a server whose machine has died.
    keepAlive: true,
    keepAliveInitialDelayMillis: CONNECT_TIMEOUT_MS,
  });
  client.on('error', () => {});
  const hangUp = (): void => void client.end();
  let reporter: NodeJS.Timeout | undefined;
  try {
    await client.connect();
    signal.throwIfAborted();
    signal.addEventListener('abort', hangUp);
    // The account may have limits of its own.
    await client.query('SET statement_timeout = 0; SET lock_timeout = 0');
    const [{ pid }] = (await client.query('SELECT pg_backend_pid() AS pid')).rows;
    const report = async (): Promise<void> => {
      const [{ pids }] = await db.query<{ pids: number[] }>('SELECT pg_blocking_pids($1) AS pids', [pid]);
      const cause = `the transactions of PostgreSQL's processes ${pids.join(', ')} are still open`;
      if (pids.length > 0) log.warn({ cause }, 'changes of rules wait for a replication slot');
    };
    reporter = setInterval(() => report().catch(() => {}), WAIT_REPORT_INTERVAL_MS);
    await client.query("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", [name]);
  } finally {
    clearInterval(reporter);
    signal.removeEventListener('abort', hangUp);
    await client.end();
  }
}

/** The slot's name if nobody holds it. A slot that was dropped or invalidated is made anew first. */
export async function findFreeSlot(context: SlotContext): Promise<string | undefined> {
  const { db } = context;
  // Slot names are shared by all of a server's databases.
  const [slot] = await db.query<{ name: string; active: boolean | null; wal_status: string | null }>(
    `SELECT name, active, wal_status
     FROM (SELECT 'weir_relay_' || oid AS name FROM pg_database WHERE datname = current_database()) ours
     LEFT JOIN pg_replication_slots ON slot_name = name`,
  );
  if (slot.active) return undefined;
  const isLost = slot.wal_status === 'lost';
  if (isLost) {
    await db.query('SELECT pg_drop_replication_slot($1)', [slot.name]).catch((error: pg.DatabaseError) => {
      if (error.code !== UNDEFINED_OBJECT) throw error;
    });
  }
  if (isLost || slot.active === null) await createSlot(slot.name, context);
  return slot.name;
}
