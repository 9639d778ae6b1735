import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { CopyKeeper, UNUSED_COPY_KEPT_MS } from './copy-keeper.ts';

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

function owned(keeper, name) {
  let release;
  keeper.use(name, new Promise((resolve) => (release = resolve)));
  return release;
}

test('a copy is long unused an hour after the start or its last use, and never while it is in use', async () => {
  const keeper = new CopyKeeper({});
  const unused = () => ['found', 'left', 'kept'].filter((name) => keeper.isLongUnused(name));
  const leave = owned(keeper, 'left');
  owned(keeper, 'kept');
  await vi.advanceTimersByTimeAsync(UNUSED_COPY_KEPT_MS - 1);
  expect(unused()).toEqual([]);
  leave();
  await vi.advanceTimersByTimeAsync(1);
  expect(unused()).toEqual(['found']);
  await vi.advanceTimersByTimeAsync(UNUSED_COPY_KEPT_MS);
  expect(unused()).toEqual(['found', 'left']);
});

test('a removal waits for the owner before it, and the next owner for the removal', async () => {
  const steps = [];
  const keeper = new CopyKeeper({ destroy: async () => void steps.push('removed') });
  const release = owned(keeper, '0');
  void keeper.remove('0');
  const next = keeper.free('0').then(() => steps.push('opened'));
  await vi.advanceTimersByTimeAsync(1000);
  expect(steps).toEqual([]);
  release();
  await next;
  expect(steps).toEqual(['removed', 'opened']);
});
