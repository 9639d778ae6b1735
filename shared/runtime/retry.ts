import type { Logger } from 'pino';
import { Condition } from './condition.ts';

const FIRST_BACKOFF_MS = 50;
const MAX_BACKOFF_MS = 2000;

/** The wait after `failures` failures in a row. */
export function backoffMs(failures: number): number {
  return Math.min(MAX_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** (failures - 1));
}

/** Powers of two, so that a long outage stays visible without flooding the log. */
export const isWorthLogging = (failures: number): boolean =>
  failures > 0 && (failures & (failures - 1)) === 0;

/** Waits, or returns early when `signal` aborts. */
export async function sleep(durationMs: number, signal?: AbortSignal): Promise<void> {
  await new Condition().until(() => false, signal, durationMs);
}

export interface RetryOptions {
  /** Completes "could not …" in the log. */
  what: string;
  signal: AbortSignal;
  log: Pick<Logger, 'warn'>;
}

/** Runs `attempt` until it succeeds. Rejects only when `signal` aborts. */
export async function retry<T>(options: RetryOptions, attempt: () => Promise<T>): Promise<T> {
  for (let failures = 1; ; failures++) {
    options.signal.throwIfAborted();
    try {
      return await attempt();
    } catch (error) {
      options.signal.throwIfAborted();
      if (isWorthLogging(failures)) {
        options.log.warn({ failures, cause: String(error) }, `could not ${options.what}; retrying`);
      }
      await sleep(backoffMs(failures), options.signal);
    }
  }
}

/** Runs a background loop, starting it again after each failure, until it returns or `signal` aborts. */
export async function keepRunning(options: RetryOptions, loop: () => Promise<void>): Promise<void> {
  await retry(options, loop).catch(() => {});
}
