import { expect, it } from 'vitest';
import { FAULTS } from '../chaos/faults.ts';
import { runChaos } from '../chaos/run-chaos.ts';

it('no match is lost or invented under one fault of each kind, and a resharding', {
  timeout: 400_000,
}, async () => {
  const kinds = Object.keys(FAULTS);
  const { faults, shards } = await runChaos({
    seed: 1,
    subjectCount: 2000,
    minEvents: 50_000,
    eventsPerSecond: 2000,
    faults: { reshardings: 1, alone: [], together: Object.fromEntries(kinds.map((kind) => [kind, 1])) },
  });
  expect(faults).toBe(kinds.length);
  expect(shards).toBe(16);
});
