/** Config changes that find, under the lock, that they need something slow worked out. Nobody else should wait for it. */
import {
  type ConfigTransaction,
  configChanger,
  type Preparation,
} from '../../shared/database/change-config.ts';
import type { Database } from '../../shared/database/database.ts';
import { unavailable } from '../http/problem.ts';

/** What is ready this soon is not worth another attempt. */
const PATIENCE_MS = 100;
const MAX_ATTEMPTS = 6;

/**
 * Gives what `compute` does, which runs once for each key and must not use the transaction. The key names all that the
 * result depends on. If it is slow, the change is rolled back, and begins again once all that it asked for is ready.
 */
export type Aside = <T>(key: string, compute: () => Promise<T>) => Promise<T>;

class NotReady extends Error {}

/** As `changeConfig`, but `prepare` and `work` may run several times. */
export async function changeConfigWithAsides<T>(
  db: Database,
  work: (tx: ConfigTransaction, aside: Aside) => Promise<T>,
  prepare?: Preparation,
): Promise<T> {
  const change = configChanger(db, prepare);
  const results = new Map<string, Promise<unknown>>();
  for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
    let impatience: Promise<never> | undefined;
    const aside: Aside = <Result>(key: string, compute: () => Promise<Result>) => {
      if (!results.has(key)) results.set(key, compute());
      impatience ??= new Promise((_, reject) => setTimeout(reject, PATIENCE_MS, new NotReady()));
      return Promise.race([results.get(key) as Promise<Result>, impatience]);
    };
    try {
      return await change((tx) => work(tx, aside));
    } catch (error) {
      if (!(error instanceof NotReady)) throw error;
    }
    await Promise.allSettled(results.values());
  }
  throw unavailable('the fences, grants or cells that this depends on keep changing');
}
