import { pino } from 'pino';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { firstLayout } from '../shared/layout.ts';
import { Condition } from '../shared/runtime/condition.ts';
import { encodeStatusRecord } from '../shared/status/status-record.ts';
import { awaitPreloads } from './await-preloads.ts';
import { awaitShards } from './privacy/await-others.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** A cluster of two shards that can grow to four, of which a job sees the status topic and the layout. */
function cluster() {
  const [records, appended] = [[], new Condition()];
  let layout = firstLayout(2);
  async function read(_topic, _partition, offset) {
    await appended.until(() => records.length > offset);
    const batch = records.slice(offset).map(({ key, value }) => ({ key: () => key, value: () => value }));
    return { forEach: (take) => batch.forEach(take), nextOffset: records.length, spans: [] };
  }
  return {
    context: {
      db: { query: async () => [layout] },
      kafka: {
        openReader: () => ({ read, close() {} }),
        admin: { partitionOffsets: async () => ({ earliestOffset: 0 }) },
      },
      log: pino({ level: 'silent' }),
      signal: new AbortController().signal,
      firstShardCount: 2,
    },
    grow() {
      layout = { shardCount: 4, firstShardCount: 2, growth: { fromShardCount: 2, splitNumber: 10 } };
    },
    async report(count, shards, status) {
      const shardCount = count === 2 ? undefined : count;
      for (const shard of shards)
        records.push(encodeStatusRecord({ type: 'shard', shard, shardCount, ...status }));
      appended.notify();
      await vi.advanceTimersByTimeAsync(1);
    },
  };
}

function watched(promise) {
  const job = { state: 'waiting' };
  promise.then(
    () => (job.state = 'done'),
    (error) => (job.state = error.message),
  );
  return job;
}

describe('a staged version', () => {
  const [loading, loaded] = [false, true].map((isDone) => ({ preloads: [{ key: 'job-1', isDone }] }));
  const stage = (context) => watched(awaitPreloads(context, { key: 'job-1', offset: 0 }));

  it('waits for the heirs of shards that stopped while they loaded it', async () => {
    const { context, grow, report } = cluster();
    const job = stage(context);
    await report(2, [0, 1], loading);
    grow();
    await report(4, [0, 1], loaded);
    // Longer than a shard at work takes to begin.
    await vi.advanceTimersByTimeAsync(15_000);
    await report(4, [2], loaded);
    await report(4, [3], loading);
    expect(job.state).toBe('waiting');
    await report(4, [3], loaded);
    expect(job.state).toBe('done');
  });

  it('does not count what shards hold that are about to stop', async () => {
    const { context, grow, report } = cluster();
    const job = stage(context);
    await report(2, [0], loaded);
    grow();
    await report(2, [1], loaded);
    await report(4, [2, 3], loaded);
    expect(job.state).toBe('waiting');
    await report(4, [0, 1], loaded);
    expect(job.state).toBe('done');
  });

  it('is refused when an heir cannot load it', async () => {
    const { context, grow, report } = cluster();
    grow();
    const job = stage(context);
    await report(4, [0, 2, 3], loaded);
    await report(4, [1], loading);
    await report(2, [1], loaded);
    await vi.advanceTimersByTimeAsync(600_000);
    expect(job.state).toContain('shard 1 could not load the version');
  });
});

describe('an erasure', () => {
  it('waits for every heir if its shards stop short of it', async () => {
    const { context, report } = cluster();
    const job = watched(awaitShards(context, 11));
    await report(2, [0, 1], { configNumber: 9 });
    await report(4, [0, 1, 2], { configNumber: 11 });
    await report(4, [3], { configNumber: 9 });
    expect(job.state).toBe('waiting');
    await report(4, [3], { configNumber: 11 });
    expect(job.state).toBe('done');
  });

  it('does not take an heir for the old shard of its number', async () => {
    const { context, report } = cluster();
    const job = watched(awaitShards(context, 8));
    await report(2, [0], { configNumber: 8 });
    await report(4, [1], { configNumber: 9 });
    expect(job.state).toBe('waiting');
    await report(2, [1], { configNumber: 8 });
    expect(job.state).toBe('done');
  });
});
