import { afterEach, expect, test, vi } from 'vitest';
import { Checkpointer } from './checkpointer.ts';
import { Pieces } from './pieces.ts';

const HEAD = { lineage: 'one', logOffset: 0, configNumber: 0 };

afterEach(() => vi.useRealTimers());

/** Its state takes 100 steps, of 2 ms each by a clock that nothing else moves. */
function slowCheckpointer(captureAhead = () => []) {
  vi.useFakeTimers({ toFake: ['Date'] });
  const seen = { steps: 0, commits: [] };
  const checkpointer = new Checkpointer(
    {
      worker: { kafka: { admin: { groupOffsets: async () => new Map(), trim: async () => {} } } },
      shard: { index: 0, shardCount: 1, firstShardCount: 1 },
      writer: {
        async commit(records) {
          seen.records = records;
          return { nextOffset: seen.commits.push(records.length) };
        },
      },
      copy: { write: async () => {} },
      outbox: {
        seal() {},
        settle() {},
        *hold() {
          yield;
          return () => {};
        },
      },
      pieces: new Pieces(),
      captureAhead,
      *capture(put) {
        for (; seen.steps < 100; seen.steps++) {
          put(`state/${seen.steps}`, Buffer.alloc(1));
          vi.setSystemTime(Date.now() + 2);
          yield;
        }
        return HEAD;
      },
    },
    HEAD,
  );
  return { checkpointer, seen };
}

const nextTurn = () => new Promise((resolve) => setTimeout(resolve, 0));

test('other work runs while a large state is encoded, and all of it is one transaction', async () => {
  const { checkpointer, seen } = slowCheckpointer();
  const done = checkpointer.checkpoint(new AbortController().signal);
  const stepsAtTurns = [0];
  while (seen.steps < 100) {
    await nextTurn();
    stepsAtTurns.push(seen.steps);
    expect(checkpointer.capturing !== undefined).toBe(seen.steps < 100);
  }
  await done;
  const mostSteps = Math.max(...stepsAtTurns.slice(1).map((steps, at) => steps - stepsAtTurns[at]));
  expect(2 * mostSteps).toBeLessThan(50);
  expect(seen.commits).toEqual([101]);
});

test('a shard that is lost between two slices commits nothing', async () => {
  const { checkpointer, seen } = slowCheckpointer();
  const lost = new AbortController();
  const done = checkpointer.checkpoint(lost.signal);
  await nextTurn();
  lost.abort(new Error('lost'));
  await expect(done).rejects.toThrow('lost');
  expect(seen.steps).toBeLessThan(100);
  expect(seen.commits).toEqual([]);
});

test('a change in slices waits for a capture, and the next capture waits for it', async () => {
  const { checkpointer, seen } = slowCheckpointer();
  const { signal } = new AbortController();
  const first = checkpointer.checkpoint(signal);
  await Promise.resolve();
  let second;
  await checkpointer.holdOff(async () => {
    expect(seen.steps).toBe(100);
    seen.steps = 0;
    second = checkpointer.checkpoint(signal);
    await first;
    await new Promise(setImmediate);
    expect(seen.steps).toBe(0);
  });
  await second;
  expect([seen.steps, seen.commits.length]).toEqual([100, 2]);
});

test('the log is free between the parts that are encoded ahead, and only the last value of a key is written', async () => {
  const { checkpointer, seen } = slowCheckpointer(function* (put) {
    for (const key of ['state/0', 'early']) {
      vi.setSystemTime(Date.now() + 20);
      yield [put(key, Buffer.from('ahead'))].values();
    }
  });
  const done = checkpointer.checkpoint(new AbortController().signal);
  await nextTurn();
  expect([checkpointer.isHoldingLog, seen.steps]).toEqual([false, 0]);
  await done;
  expect(seen.records.filter(({ value }) => String(value) === 'ahead').map(({ key }) => key)).toEqual([
    'early',
  ]);
  expect(seen.commits).toEqual([102]);
});

test('parts that are no work do not each wait for a turn of the thread', async () => {
  const { checkpointer, seen } = slowCheckpointer(() => Array.from({ length: 100 }, () => [].values()));
  const done = checkpointer.checkpoint(new AbortController().signal);
  await nextTurn();
  expect(seen.steps).toBeGreaterThan(0);
  await done;
});
