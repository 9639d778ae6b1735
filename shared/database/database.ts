import pg from 'pg';
import type { ServerSettings } from '../settings.ts';

const CONNECT_TIMEOUT_MS = 3000;
const STATEMENT_TIMEOUT_MS = 10_000;
/** A frozen process must not hold the config lock for longer than others are willing to wait. */
const IDLE_IN_TRANSACTION_TIMEOUT_MS = 8000;

const LIMITS = {
  statement_timeout: STATEMENT_TIMEOUT_MS,
  idle_in_transaction_session_timeout: IDLE_IN_TRANSACTION_TIMEOUT_MS,
};
/** A pooler refuses or drops the settings of a connection, so each transaction brings its own. */
const SET_LIMITS = Object.entries(LIMITS)
  .map(([name, limitMs]) => `SET LOCAL ${name} = ${limitMs}`)
  .join('; ');

export const ROLES_APPLICATION_NAME = 'weir';

/** PostgreSQL did not answer, or gave up. The same request may succeed later. */
export class DatabaseUnavailableError extends Error {}

export interface Queryable {
  /** `bigint` columns arrive as numbers and `json` columns parsed. Pass JSON through `JSON.stringify`. */
  query<Row extends object = object>(sql: string, values?: readonly unknown[]): Promise<Row[]>;
}

export interface Database extends Queryable {
  readonly pool: pg.Pool;
  close(): Promise<void>;
}

/** SQLSTATEs for lost connections, exhausted resources, shutdowns, timeouts and a read-only standby. */
const PASSING_FAULT = /^(08|53|57|58|25P03|25006|55P03)/;

async function classified<T>(call: Promise<T>): Promise<T> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof pg.DatabaseError && !PASSING_FAULT.test(error.code ?? '')) throw error;
    throw new DatabaseUnavailableError(`PostgreSQL is unavailable: ${String(error)}`, { cause: error });
  }
}

function queryable(target: pg.Pool | pg.PoolClient): Queryable {
  return { query: async (sql, values = []) => (await classified(target.query(sql, [...values]))).rows };
}

type PostgresSettings = Pick<ServerSettings, 'WEIR_POSTGRES_URL' | 'WEIR_POSTGRES_DIRECT_URL'>;

/** For what needs a session of its own: replication, migrations and commands. */
export const directUrlOf = (settings: PostgresSettings): string =>
  settings.WEIR_POSTGRES_DIRECT_URL ?? settings.WEIR_POSTGRES_URL;

/** Through the pooler, if there is one. So nothing that uses it may keep state in a session. */
export const openRolesDatabase = (settings: PostgresSettings, applicationName?: string): Database =>
  openDatabase(settings.WEIR_POSTGRES_URL, applicationName, {
    isPooled: settings.WEIR_POSTGRES_DIRECT_URL !== undefined,
  });

/** Connects on first use, and again after PostgreSQL restarts. */
export function openDatabase(
  url: string,
  applicationName = ROLES_APPLICATION_NAME,
  { isPooled = false } = {},
): Database {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const pool = new pg.Pool({
    connectionString: url,
    application_name: applicationName,
    types,
    keepAlive: true,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    query_timeout: STATEMENT_TIMEOUT_MS + 1000,
    ...(isPooled ? {} : LIMITS),
  });
  // Unheard, these events end the process. The pool drops a broken connection, and a query on one rejects.
  pool.on('error', () => {});
  pool.on('connect', (client) => client.on('error', () => {}));
  return { pool, ...queryable(pool), close: () => pool.end() };
}

/** Commits if `work` resolves, and rolls back if it rejects. */
export async function inTransaction<T>(
  db: Database,
  work: (tx: Queryable) => Promise<T>,
  mode = '',
): Promise<T> {
  const client = await classified(db.pool.connect());
  const tx = queryable(client);
  let broken = false;
  try {
    await tx.query(`BEGIN ${mode}; ${SET_LIMITS}`);
    const result = await work(tx);
    await tx.query('COMMIT');
    return result;
  } catch (error) {
    broken = error instanceof DatabaseUnavailableError;
    if (!broken) await tx.query('ROLLBACK').catch(() => (broken = true));
    throw error;
  } finally {
    client.release(broken);
  }
}

/** Runs several reads that must agree with each other. */
export function inSnapshot<T>(db: Database, read: (tx: Queryable) => Promise<T>): Promise<T> {
  return inTransaction(db, read, 'ISOLATION LEVEL REPEATABLE READ READ ONLY');
}
