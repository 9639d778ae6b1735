import { loadavg } from 'node:os';
import { expect, it, onTestFinished } from 'vitest';
import { sleep } from '../../shared/runtime/retry.ts';
import { eventually } from '../support/eventually.ts';
import { ok } from '../support/live.ts';
import { seeded } from '../support/seeded.ts';
import { SHARDS } from './cluster.ts';
import { clusterForTest, say, seconds } from './run-chaos.ts';
import { install } from './trial.ts';
import { CELLS, phoneOf, sourceOn } from './workload.ts';

const SUBJECTS = 1_000_000;
/** The subscriptions take one event in this many. Filters never change state, so every subject has a visit. */
const SAMPLE = 100;
const EVENTS_PER_SECOND = 4000;
/** Long enough for checkpoints to rewrite all the state twice, which the changelog then holds as well. */
const TRAFFIC_BEFORE_DEATH_MS = 20_000;
const TARGET_MS = 20_000;

const sampled = { filter: { event: { amount: [0] } } };
const plan = {
  sources: { crowd: sourceOn('crowd') },
  scenarios: { seen: { source: 'crowd', kind: 'event' }, enter: { source: 'crowd', kind: 'enter' } },
  fences: { city: { circle: { lon: 120.2, lat: 30, radiusMeters: 50_000 } } },
  subscriptions: {
    probe: { scenario: 'seen', ...sampled },
    enters: { scenario: 'enter', params: { fences: ['city'] }, ...sampled },
  },
};

it("with a million open visits and default settings, a dead matcher's shards resume within 20 s", async () => {
  const cluster = await clusterForTest();
  const [survivor, victim] = await Promise.all([cluster.addMatcher(), cluster.addMatcher()]);
  await cluster.weir.upload('/v1/cells', CELLS);
  const random = seeded(1);
  const eventAt = (n) => ({
    n,
    phone: phoneOf(n < SUBJECTS ? n : random.below(SUBJECTS)),
    ts: 1_700_000_000_000 + n,
    cell: `c${random.below(40)}`,
    amount: n % SAMPLE,
  });
  const { feed, ledger, untilFlowing, untilRead } = await install(cluster, 'crowd', {
    plan,
    shares: { crowd: 1 },
    eventAt,
  });
  onTestFinished(() => feed.close());
  await feed.send(SUBJECTS);
  feed.flow(EVENTS_PER_SECOND);
  await eventually(() => expect(ledger.counts.get('enters')).toBe(SUBJECTS / SAMPLE), 300_000);
  await untilFlowing();
  await sleep(TRAFFIC_BEFORE_DEATH_MS);

  async function timeTakeover(how, heir, afterDeath) {
    const [diedAtMs, wallMs] = [performance.now(), Date.now()];
    await victim.end('SIGKILL');
    await Promise.all([untilFlowing(), afterDeath()]);
    const tookMs = performance.now() - diedAtMs;
    const restores = heir.logged('restored').filter(({ time }) => time >= wallMs);
    const records = restores.reduce((sum, line) => sum + line.changelogRecordsRead, 0);
    say(
      `${how}: matches resumed after ${seconds(tookMs)}. It restored ${restores.length} shards from ${records} ` +
        `changelog records, the slowest in ${seconds(Math.max(...restores.map((line) => line.tookMs)))}; ` +
        `load average ${loadavg()[0].toFixed(1)}`,
    );
    expect(restores).toHaveLength(SHARDS / 2);
    return tookMs;
  }
  const restartedMs = await timeTakeover('Restarted on its own disk', victim, () => victim.start());
  await sleep(TRAFFIC_BEFORE_DEATH_MS / 2);
  const goneMs = await timeTakeover('Gone for good, so the survivor takes over', survivor, () => {});

  await feed.pause();
  await cluster.weir.untilSettled('crowd', feed.count);
  await eventually(() => expect(ledger.counts.get('probe')).toBe(Math.ceil(feed.count / SAMPLE)));
  await untilRead();
  expect(ledger.counts.get('enters'), 'every visit survived').toBe(SUBJECTS / SAMPLE);
  expect((await ok(cluster.weir.admin.get('/v1/sources/crowd'))).counts.late).toBe(0);
  expect(Math.max(restartedMs, goneMs)).toBeLessThan(TARGET_MS);
});
