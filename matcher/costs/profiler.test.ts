import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { bill, SHARED } from '../core/billing.ts';
import { Profiler } from './profiler.ts';

test("the thread's time goes to the account that is billed, and never adds up to more than its CPU", async () => {
  const profiler = new Profiler({ error: expect.unreachable });
  onTestFinished(() => profiler.stop());
  for (const account of [7, -3]) {
    let profile = profiler.take();
    while (!profile.cpuMsByAccount.has(account)) {
      bill(account);
      for (const endMs = performance.now() + 20; performance.now() < endMs; );
      bill(SHARED);
      await nextTurn();
      profile = profiler.take();
    }
    expect(profile.cpuMsByAccount.has(SHARED)).toBe(false);
    expect(profile.cpuMsByAccount.get(account)).toBeGreaterThan(0);
    expect(profile.cpuMsByAccount.get(account)).toBeLessThanOrEqual(profile.cpuMs + 1e-6);
  }
});
