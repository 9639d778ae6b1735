import { expect, test } from 'vitest';
import { Condition } from '../../shared/runtime/condition.ts';
import { decodeEntry } from '../../shared/shard-log/entry.ts';
import { keepClock } from './clock-keeper.ts';

test('does not write a reading from before a partition was found, whichever look-up found it', async () => {
  const source = {
    config: { serial: 1 },
    configNumber: 1,
    lanes: ['feed/0'],
    seenDrainedAtMs: () => -Infinity,
    progress: { changed: new Condition() },
    reading: () => ({ clockMs: source.lanes.length === 1 ? 9000 : 4000, stalled: false }),
  };
  const refreshPartitions = async () => {
    if (source.lanes.length === 1) source.lanes = ['feed/0', 'feed/1'];
  };
  const written = [];
  const stop = new AbortController();
  const append = async (_topic, _partition, [{ value }]) => {
    written.push(decodeEntry(value).clockMs);
    stop.abort();
  };
  await keepClock(
    {
      worker: { appender: { append }, layout: { shardCount: 1, firstShardCount: 1 } },
      source,
      ties: { isAwaited: false, mayHaveBeenAwaited: false },
      refreshPartitions,
      intervalMs: 1,
    },
    stop.signal,
  );
  expect(written).toEqual([4000]);
});
