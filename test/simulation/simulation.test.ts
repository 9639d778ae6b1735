import { beforeAll, expect, it } from 'vitest';
import { simulate } from './simulate.ts';
import { prepareStorage } from './story.ts';

const { WEIR_SEED, WEIR_SEEDS = '200', WEIR_FIRST_SEED = '0' } = process.env;
const seeds = WEIR_SEED
  ? [Number(WEIR_SEED)]
  : Array.from({ length: Number(WEIR_SEEDS) }, (_, index) => Number(WEIR_FIRST_SEED) + index);

let storage;
beforeAll(async () => {
  storage = await prepareStorage();
});

it(
  `loses, invents and reorders no match under faults, for ${seeds.length} seeds`,
  async () => {
    const totals = { matches: 0, repeats: 0, held: 0, fenced: 0, horizons: 0 };
    const faults = {};
    for (const seed of seeds) {
      const outcome = await simulate(seed, storage, WEIR_SEED && console.log).catch((error) => {
        error.message = `Seed ${seed} failed. To see it again, with a trace: WEIR_SEED=${seed} npm run simulate\n${error.message}`;
        throw error;
      });
      for (const name of Object.keys(totals)) totals[name] += outcome[name];
      for (const fault of outcome.faults) faults[fault] = (faults[fault] ?? 0) + 1;
    }
    console.log({ seeds: seeds.length, ...totals, faults });
    // A simulation that never got a zombie fenced, or a match held, would prove nothing about either.
    if (seeds.length >= 200)
      for (const total of Object.values(totals)) expect(total).toBeGreaterThan(seeds.length / 10);
  },
  120_000 + 1000 * seeds.length,
);

it('runs a seed the same way twice', async () => {
  const traces = [[], []];
  for (const trace of traces) await simulate(seeds[0], storage, (line) => trace.push(line));
  expect(traces[0].length).toBeGreaterThan(10);
  expect(traces[1]).toEqual(traces[0]);
});
