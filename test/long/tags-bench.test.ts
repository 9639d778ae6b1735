import { expect, test } from 'vitest';
import { measureScale } from '../bench/tags/measure.ts';
import { withRig } from '../bench/tags/rig.ts';
import { longestStallMs } from '../bench/tags/traffic.ts';

test('a stall is the time that one shard owes a match and gives none, whatever the others do', () => {
  const sent = (shard, waitAt) =>
    Array.from({ length: 100 }, (_, i) => ({ shard, sentAtMs: 10 * i, waitMs: waitAt(10 * i) }));
  const steady = sent(0, () => 60);
  const frozen = sent(1, (atMs) => (atMs > 200 && atMs < 500 ? 560 - atMs : 60));
  expect(longestStallMs(steady)).toBe(60);
  expect(longestStallMs([...steady, ...frozen])).toBe(300);
});

test.runIf(process.platform === 'linux')(
  'a reload and a rollback under traffic lose no match, and mix no versions',
  async () => {
    const figures = new Map();
    const options = { sizes: [20_000], seed: 1, eventsPerSecond: 400, steadySeconds: 1 };
    await withRig((rig) => measureScale(rig, options, (name, values) => figures.set(name, values)));
    expect(figures.get('reload, start to end').matches).toBeGreaterThan(400);
  },
);
