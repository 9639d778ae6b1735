import { loadavg } from 'node:os';
import { expect, it, onTestFinished } from 'vitest';
import { sleep } from '../../shared/runtime/retry.ts';
import { shardOf, toSubjectKey } from '../../shared/subject.ts';
import { eventually } from '../support/eventually.ts';
import { ok } from '../support/live.ts';
import { seeded } from '../support/seeded.ts';
import { SHARDS } from './cluster.ts';
import { beginResharding } from './resharding.ts';
import { clusterForTest, say, seconds } from './run-chaos.ts';
import { expectFlawless, startTrial } from './trial.ts';
import { phoneOf, sourceOn } from './workload.ts';

const SUBJECTS = Number(process.env.WEIR_CHAOS_SUBJECTS ?? 1_000_000);
const LATER_SHARDS = 32;
const EVENTS_PER_SECOND = 4000;
/** One event in this many is a probe, for each of the later shards in turn: so each has one every 80 ms. */
const PROBE_EVERY = 10;
/** Before the resharding, and again after it. */
const STEADY_MS = 15_000;
const TARGET_MS = 20_000;

/** Everyone enters the city, a millisecond apart, and then moves about in it. A few leave, and come back. */
function crowd({ id, subjectCount }, noteProbe) {
  const random = seeded(1);
  const probes = [];
  for (let index = 0; Object.keys(probes).length < LATER_SHARDS; index++)
    probes[shardOf(toSubjectKey(phoneOf(index)), LATER_SHARDS)] ??= index;
  // Filters never change state, so every subject has a visit, though only one in 60 has matches.
  const sampled = (scenario, params) => ({
    scenario,
    params: { fences: ['city'], ...params },
    filter: { tags: { age: [18] } },
    tags: ['allowance'],
  });
  return {
    shares: { [id]: 1 },
    plan: {
      sources: { [id]: sourceOn(id) },
      scenarios: Object.fromEntries(
        ['event', 'enter', 'dwell', 'exit'].map((kind) => [kind, { source: id, kind }]),
      ),
      fences: {
        city: { cells: Array.from({ length: 39 }, (_, index) => `c${index + 1}`), graceSeconds: 10 },
      },
      subscriptions: {
        probe: { scenario: 'event', filter: { event: { amount: [0] } } },
        enters: sampled('enter'),
        // These fall due all through the steady feed, from timers that were set before it.
        dwells: sampled('dwell', { seconds: Math.ceil(subjectCount / 1000) }),
        exits: sampled('exit'),
      },
    },
    eventAt(n) {
      const ts = 1_700_000_000_000 + n;
      if (n < subjectCount) return { n, ts, phone: phoneOf(n), cell: `c${random.between(1, 39)}`, amount: 1 };
      const isProbe = n % PROBE_EVERY === 0;
      if (isProbe) noteProbe(n);
      const subject = isProbe ? probes[(n / PROBE_EVERY) % LATER_SHARDS] : random.below(subjectCount);
      return { n, ts, phone: phoneOf(subject), cell: `c${random.below(40)}`, amount: isProbe ? 0 : 1 };
    },
  };
}

it(`with ${SUBJECTS} subjects and default settings, growing to 32 shards pauses matching for under 20 s`, async () => {
  const cluster = await clusterForTest();
  const { weir } = cluster;
  await Promise.all([cluster.addMatcher(), cluster.addMatcher()]);
  const madeAtMs = new Map();
  const trial = await startTrial(cluster, {
    id: 'crowd',
    subjectCount: SUBJECTS,
    shardCount: LATER_SHARDS,
    workloadOf: (options) => crowd(options, (n) => madeAtMs.set(n, performance.now())),
  });
  const { feed, ledger } = trial;
  onTestFinished(() => feed.close());

  const lastHeardAtMs = [];
  let longest = { pauseMs: 0, delayMs: 0 };
  ledger.onProbe = (shard, n) => {
    const nowMs = performance.now();
    longest.pauseMs = Math.max(longest.pauseMs, nowMs - (lastHeardAtMs[shard] ?? nowMs));
    longest.delayMs = Math.max(longest.delayMs, nowMs - madeAtMs.get(n));
    lastHeardAtMs[shard] = nowMs;
  };
  /** The longest time without a match on any shard, and the longest from an event to its match. */
  async function measure(what, work) {
    longest = { pauseMs: 0, delayMs: 0 };
    const repeatsBefore = ledger.repeats;
    await work();
    await sleep(STEADY_MS);
    await trial.untilFlowing();
    say(
      `${what}: longest pause ${seconds(longest.pauseMs)}, longest delay ${seconds(longest.delayMs)}, ${ledger.repeats - repeatsBefore} repeats`,
    );
    return { ...longest, repeats: ledger.repeats - repeatsBefore };
  }

  await feed.send(SUBJECTS);
  feed.flow(EVENTS_PER_SECOND);
  await eventually(trial.untilFlowing, 300_000);
  await trial.untilFlowing();
  await measure(`On ${SHARDS} shards`, () => {});
  const { pauseMs, repeats } = await measure(`Growing to ${LATER_SHARDS}`, async () => {
    const askedAtMs = performance.now();
    const resharding = await beginResharding(weir, LATER_SHARDS);
    await resharding.untilSucceeded();
    say(`The job took ${seconds(performance.now() - askedAtMs)}; load average ${loadavg()[0].toFixed(1)}`);
    await resharding.untilEarlierShardsEnd();
  });

  const verdict = await trial.judge();
  say(
    `${verdict.events} events, ${verdict.expected} matches, ${verdict.repeats} repeats, ${JSON.stringify(verdict.wrong)}`,
  );
  expectFlawless(verdict);
  expect((await ok(weir.admin.get('/v1/alarms'))).items).toEqual([]);
  expect(repeats, 'with no fault, a resharding repeats nothing').toBe(0);
  expect(pauseMs).toBeLessThan(TARGET_MS);
});
