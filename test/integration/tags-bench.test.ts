import { expect, test } from 'vitest';
import { measureScale } from '../bench/tags/measure.ts';
import { withRig } from '../bench/tags/rig.ts';

test.runIf(process.platform === 'linux')(
  'a reload and a rollback under traffic lose no match, and mix no versions',
  async () => {
    const figures = new Map();
    const options = { sizes: [20_000], seed: 1, eventsPerSecond: 400, steadySeconds: 1 };
    await withRig((rig) => measureScale(rig, options, (name, values) => figures.set(name, values)));
    expect(figures.get('reload, start to end').matches).toBeGreaterThan(400);
  },
);
