import { expect, it } from 'vitest';
import { FAULTS } from './faults.ts';
import { runChaos, say } from './run-chaos.ts';

it('no match is lost or invented in a million events, whatever dies', async () => {
  const { events, faults, shards } = await runChaos({
    seed: Number(process.env.WEIR_CHAOS_SEED ?? 1),
    subjectCount: 20_000,
    minEvents: 1_000_000,
    eventsPerSecond: 4000,
    faults: {
      reshardings: 2,
      alone: Object.keys(FAULTS),
      together: {
        'kill matcher': 9,
        'wipe disk': 4,
        'corrupt disk': 4,
        'stop matcher': 4,
        'freeze matcher': 6,
        'kill Kafka': 3,
        'kill PostgreSQL': 4,
        'kill Redis': 4,
        'kill gateway': 4,
      },
    },
    progress: say,
  });
  expect(events).toBeGreaterThanOrEqual(1_000_000);
  expect(faults).toBeGreaterThanOrEqual(50);
  expect(shards).toBe(32);
});
