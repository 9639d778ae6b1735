import { beforeAll, expect, it } from 'vitest';
import { seedsToRun } from './seeds.ts';
import { simulate } from './simulate.ts';
import { prepareStorage } from './storage.ts';

const seeds = seedsToRun();

let storage;
beforeAll(async () => {
  storage = await prepareStorage();
}, 120_000);

function describeFailures(failures) {
  const [{ seed, error }] = failures;
  return [
    `${failures.length} of ${seeds.length} seeds failed. To see one again, with a trace: WEIR_SEED=${seed} npm run simulate`,
    ...failures.slice(0, 200).map((each) => `  seed ${each.seed}: ${each.error.message.split('\n')[0]}`),
    error.stack,
  ].join('\n');
}

it(
  `loses, invents and reorders no match under faults, for ${seeds.length} seeds`,
  async () => {
    const [totals, faultCounts, failures] = [{}, {}, []];
    for (const seed of seeds) {
      try {
        const { faults, ...counts } = await simulate(seed, storage, process.env.WEIR_SEED && console.log);
        for (const [name, count] of Object.entries(counts)) totals[name] = (totals[name] ?? 0) + count;
        for (const fault of faults) faultCounts[fault] = (faultCounts[fault] ?? 0) + 1;
      } catch (error) {
        failures.push({ seed, error });
      }
    }
    console.log({ seeds: seeds.length, ...totals, faults: faultCounts });
    if (failures.length > 0) throw new Error(describeFailures(failures));
    // A simulation that never got a zombie fenced, or a match held, would prove nothing about either.
    if (seeds.length >= 100)
      for (const [name, total] of Object.entries(totals))
        expect(total, name).toBeGreaterThan(seeds.length / 10);
  },
  120_000 + 2000 * seeds.length,
);

it('runs a seed the same way twice', async () => {
  const traces = [[], []];
  for (const trace of traces) await simulate(seeds[0] ?? 0, storage, (line) => trace.push(line));
  expect(traces[0].length).toBeGreaterThan(10);
  expect(traces[1]).toEqual(traces[0]);
});
