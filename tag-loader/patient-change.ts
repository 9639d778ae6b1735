import { type ConfigTransaction, changeConfig } from '../shared/database/change-config.ts';
import { DatabaseUnavailableError } from '../shared/database/database.ts';
import { retry } from '../shared/runtime/retry.ts';
import type { LoadContext } from './load.ts';

/** Waits out an outage of PostgreSQL, so that a long load is not thrown away. */
export async function changePatiently<T>(
  { db, log, signal }: Pick<LoadContext, 'db' | 'log' | 'signal'>,
  what: string,
  work: (tx: ConfigTransaction) => Promise<T>,
): Promise<T> {
  const outcome = await retry({ what, log, signal }, () =>
    changeConfig(db, work).catch((error: Error) => {
      if (error instanceof DatabaseUnavailableError) throw error;
      return error;
    }),
  );
  if (outcome instanceof Error) throw outcome;
  return outcome;
}
