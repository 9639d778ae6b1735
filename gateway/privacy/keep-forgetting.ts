import { removeRemnantsOfPeople } from '../../shared/jobs/storage-folders.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import type { Api } from '../http/api.ts';
import { dropExpiredSafeguards } from '../sync/safeguards.ts';
import type { Services } from '../sync/services.ts';

const FIRST_AFTER_MS = 60_000;
const INTERVAL_MS = 3_600_000;

/** Finishes the removals that a crash cut short or a lock held up, and drops the safeguards whose time is over. */
export function keepForgetting(api: Api, { db, store, log }: Pick<Services, 'log' | 'db' | 'store'>): void {
  const closing = new AbortController();
  const { signal } = closing;
  const report = (error: unknown): void =>
    log.warn({ cause: String(error) }, 'could not remove all that is due; retrying in an hour');
  async function loop(): Promise<void> {
    for (await sleep(FIRST_AFTER_MS, signal); !signal.aborted; await sleep(INTERVAL_MS, signal)) {
      await dropExpiredSafeguards(db).catch(report);
      await removeRemnantsOfPeople(store).catch(report);
    }
  }
  api.addHook('onReady', async () => void loop());
  api.addHook('onClose', async () => closing.abort());
}
