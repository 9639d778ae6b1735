import { setMaxListeners } from 'node:events';

/** Lets loops wait for something to become true, without polling. Whoever changes it calls `notify`. */
export class Condition {
  private readonly checks = new Set<() => void>();

  notify(): void {
    for (const check of this.checks) check();
  }

  /** Resolves true once `holds` does; false if `signal` aborts or the time runs out first. */
  until(holds: () => boolean, signal?: AbortSignal, timeoutMs = Infinity): Promise<boolean> {
    if (signal?.aborted) return Promise.resolve(false);
    if (holds()) return Promise.resolve(true);
    return new Promise((resolve) => {
      const finish = (outcome: boolean): void => {
        this.checks.delete(check);
        clearTimeout(timer);
        signal?.removeEventListener('abort', giveUp);
        resolve(outcome);
      };
      const check = (): void => {
        if (holds()) finish(true);
      };
      const giveUp = (): void => finish(false);
      const timer = timeoutMs === Infinity ? undefined : setTimeout(giveUp, timeoutMs);
      this.checks.add(check);
      if (signal === undefined) return;
      // Any number of loops may wait under one signal.
      setMaxListeners(0, signal);
      signal.addEventListener('abort', giveUp);
    });
  }
}
