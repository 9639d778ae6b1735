import { afterEach, expect, test, vi } from 'vitest';
import { finish } from '../core/state/steps.ts';
import { ConfigCosts } from './config-costs.ts';

afterEach(() => vi.useRealTimers());

test("a change's cost is the sum of its shards' steps, and is forgotten after a minute", () => {
  vi.useFakeTimers();
  const [costs, onCostly] = [new ConfigCosts(), vi.fn()];
  function* taking(...stepsMs) {
    for (const ms of stepsMs) yield void vi.advanceTimersByTime(ms);
  }
  const change = (number, ...stepsMs) => finish(costs.counting(number, taking(...stepsMs), onCostly));
  for (let number = 1; number < 50; number++) change(number, 40, 40);
  expect([costs.recentMs, onCostly.mock.calls.length]).toEqual([0, 0]);

  for (let shard = 0; shard < 8; shard++) change(50, 40, 40);
  change(51, 150);
  expect([costs.recentMs, onCostly.mock.calls.length]).toEqual([600, 1]);

  vi.advanceTimersByTime(60_000);
  expect(costs.recentMs).toBe(0);
});
