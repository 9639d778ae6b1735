import pg from 'pg';

const CONNECT_TIMEOUT_MS = 3000;
const STATEMENT_TIMEOUT_MS = 10_000;
/** A frozen process must not hold the config lock for longer than others are willing to wait. */
const IDLE_IN_TRANSACTION_TIMEOUT_MS = 8000;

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

/** Connects on first use, and again after PostgreSQL restarts. */
export function openDatabase(url: string, applicationName = ROLES_APPLICATION_NAME): Database {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const pool = new pg.Pool({
    connectionString: url,
    application_name: applicationName,
    types,
    keepAlive: true,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    statement_timeout: STATEMENT_TIMEOUT_MS,
    query_timeout: STATEMENT_TIMEOUT_MS + 1000,
    idle_in_transaction_session_timeout: IDLE_IN_TRANSACTION_TIMEOUT_MS,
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
    await tx.query(`BEGIN ${mode}`);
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
