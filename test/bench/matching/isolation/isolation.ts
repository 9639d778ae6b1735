/** Runs each abuse in turn, and compares what the modest subscriber saw with a calm spell. */
import { setTimeout as sleep } from 'node:timers/promises';
import { row } from '../table.ts';
import { ok } from '../weir-setup.ts';
import { ABUSES } from './abuses.ts';
import { City } from './city.ts';

const CALM_MS = 20_000;
const MAX_RISE_MS = 2000;
/** The sizing guide's, for each of two matchers. */
const allowedMiB = ({ subjects }) => 1024 + (150 * subjects) / 2 / 2 ** 20;

export async function measureIsolation(bench) {
  const city = new City(bench);
  await city.open();
  try {
    const calm = await city.watch(() => sleep(CALM_MS));
    const rows = [
      row("calm: the modest subscriber's median delay", [calm.medianDelayMs], ' ms'),
      row('calm: its longest API call', [calm.longestCallMs], ' ms'),
    ];
    for (const name of bench.abuses ?? Object.keys(ABUSES)) {
      const { what, body, prepare, run } = ABUSES[name];
      const [hog, prepared] = [await city.subscriber(name, body), prepare?.(city)];
      const seen = await city.watch(async () => {
        const result = await run(city, hog, prepared);
        await ok(city.admin.delete(`/v1/subscribers/${name}`));
        return result;
      });
      const riseMs = seen.longestDelayMs - calm.medianDelayMs;
      const when = `${Math.round(seen.longestDelayShare * seen.wallSeconds)} s of ${Math.round(seen.wallSeconds)}`;
      const own = [
        row(
          `${what} (${seen.note}): the longest rise in another's delay, after ${when}`,
          [riseMs],
          ' ms',
          'under',
          MAX_RISE_MS,
        ),
        row('its longest API call', [seen.longestCallMs], ' ms', 'under', MAX_RISE_MS),
        row("a matcher's peak memory", [seen.peakBytes / 2 ** 20], ' MiB', 'under', allowedMiB(bench.size)),
      ];
      bench.report(own.map(({ measure, result }) => `${measure}: ${result}`).join('; '));
      rows.push(...own);
    }
    return { rows };
  } finally {
    await city.close();
  }
}
