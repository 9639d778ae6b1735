import { setTimeout as sleep } from 'node:timers/promises';

/**
 * Resolves with the first result of `check` that does not throw. It asks less often the longer it has waited:
 * a check is usually a request, and takes its CPU from the servers that are being waited for.
 */
export async function eventually(check, timeoutMs = 90_000) {
  const startMs = performance.now();
  for (;;) {
    try {
      return await check();
    } catch (error) {
      const waitedMs = performance.now() - startMs;
      if (waitedMs > timeoutMs) throw error;
      await sleep(Math.min(500, 25 + waitedMs / 6));
    }
  }
}
