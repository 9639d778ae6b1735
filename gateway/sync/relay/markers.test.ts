import { expect, test } from 'vitest';
import { UnknownTopicError } from '../../../shared/kafka/log.ts';
import { decodeEntry } from '../../../shared/shard-log/entry.ts';
import { Markers } from './markers.ts';

const GROWTH = {
  number: 7,
  kind: 'layout',
  key: 'shards',
  value: { shardCount: 2, firstShardCount: 1, fromShardCount: 1 },
};

function growing(missingTopics) {
  const written = [];
  const append = async (topic, shard, [{ value }]) => {
    if (missingTopics.has(topic)) throw new UnknownTopicError(topic);
    written.push(`${topic}[${shard}] ${decodeEntry(value).configNumber}`);
  };
  const markers = new Markers({ openAppender: () => ({ append }) }, 1);
  markers.followLayout([GROWTH]);
  return async (number) => markers.mark(number).then(() => written.splice(0));
}

test('the earlier shards are stopped at once, while the new ones are told only what the gate lets through', async () => {
  const mark = growing(new Set());
  expect(await mark(5)).toEqual(['weir.shard-log[0] 7', 'weir.shard-log-2[0] 5', 'weir.shard-log-2[1] 5']);
  expect(await mark(8)).toEqual(['weir.shard-log-2[0] 8', 'weir.shard-log-2[1] 8']);
});

test('earlier logs that are not there stop nothing, and are marked if they turn up', async () => {
  const missing = new Set(['weir.shard-log']);
  const mark = growing(missing);
  expect(await mark(7)).toEqual(['weir.shard-log-2[0] 7', 'weir.shard-log-2[1] 7']);
  missing.clear();
  expect(await mark(7)).toEqual(['weir.shard-log[0] 7']);
});
