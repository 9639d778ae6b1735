import { expect, test } from 'vitest';
import { describeCosts } from '../costs/costs.ts';
import { describePipeline } from './pipeline.ts';

const SHARD = { logOffset: 0, endOffset: 5, logDelayMs: 0, busyShare: 0, outboxFill: 0 };
const sample = (atMs, shardCount) => ({
  atMs,
  sources: [],
  subscribers: [],
  costs: describeCosts([]),
  shards: Array(shardCount).fill(SHARD),
});

test('shards are not compared with those from before a resharding', () => {
  expect(describePipeline(sample(0, 2), sample(5000, 2)).bottleneck?.message).toContain('shard 0, 1');
  expect(describePipeline(sample(0, 2), sample(5000, 8))).toMatchObject({
    matching: { shards: 8 },
    bottleneck: null,
  });
});
