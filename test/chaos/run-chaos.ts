import { loadavg } from 'node:os';
import { expect, onTestFinished } from 'vitest';
import { sleep } from '../../shared/runtime/retry.ts';
import { eventually } from '../support/eventually.ts';
import { ok } from '../support/live.ts';
import { seeded } from '../support/seeded.ts';
import { keepLogs, SHARDS, startCluster } from './cluster.ts';
import { churn, FAULTS, keepLoadingTags, planRounds } from './faults.ts';
import { beginResharding } from './resharding.ts';
import { expectFlawless, startTrial } from './trial.ts';
import { threeSources } from './workload.ts';

const MATCHERS = 3;
/** Shorter than the defaults, so that more takeovers and checkpoints fit in a run. */
const SETTINGS = { WEIR_SESSION_TIMEOUT_MS: 3000, WEIR_CHECKPOINT_INTERVAL_MS: 1500 };
const FREEZE_MS = SETTINGS.WEIR_SESSION_TIMEOUT_MS + 2500;

export const seconds = (durationMs) => `${(durationMs / 1000).toFixed(1)} s`;
export const say = (line) => process.stdout.write(`${line}\n`);

/** A cluster that lasts as long as the calling test. */
export async function clusterForTest(settings) {
  const cluster = await startCluster(settings);
  onTestFinished(async ({ task }) => {
    if (task.result?.state === 'fail') keepLogs(cluster.directory);
    await cluster.stop();
  }, 120_000);
  return cluster;
}

/** The seed fixes the events and the faults, but not what each process is doing when a fault strikes. */
export async function runChaos({
  seed,
  subjectCount,
  minEvents,
  eventsPerSecond,
  faults,
  progress = () => {},
}) {
  const random = seeded(seed);
  const rounds = planRounds(random, faults, MATCHERS);
  const cluster = await clusterForTest(SETTINGS);
  await Promise.all(Array.from({ length: MATCHERS }, () => cluster.addMatcher()));
  const trial = await startTrial(cluster, {
    id: 'city',
    seed,
    subjectCount,
    workloadOf: threeSources,
    shardCount: SHARDS * 2 ** faults.reshardings,
  });
  const bystander = await cluster.weir.subscriber('bystander');
  const calm = new AbortController();
  onTestFinished(() => {
    calm.abort();
    return trial.feed.close();
  });

  const churning = churn(bystander, trial.plan, seeded(seed + 1), calm.signal);
  trial.feed.flow(eventsPerSecond);
  await trial.untilFlowing();
  const loading = keepLoadingTags(trial, calm.signal);
  // Its failure is heard below.
  loading.catch(() => {});
  await eventually(async () => expect((await trial.countsOf('rationed')).held).toBeGreaterThan(0));
  const recoveries = [];
  let [shards, resharding] = [SHARDS, undefined];
  for (const [index, { grows, strikes }] of rounds.entries()) {
    if (grows) {
      await resharding?.untilEarlierShardsEnd();
      shards *= 2;
      resharding = await beginResharding(cluster.weir, shards);
    }
    const strike = async ({ kind, afterMs, matcherIndex }) => {
      await sleep(afterMs);
      const struckAtMs = performance.now();
      const matcher = cluster.matchers[matcherIndex];
      await FAULTS[kind].inflict({
        cluster,
        matcher,
        bystander,
        scenario: 'city-event',
        freezeMs: FREEZE_MS,
      });
      await trial.untilFlowing();
      return { kind, isAlone: strikes.length === 1 && !grows, tookMs: performance.now() - struckAtMs };
    };
    const outcomes = await Promise.all(strikes.map(strike));
    if (grows) await resharding.untilSucceeded();
    recoveries.push(...outcomes);
    const summary = outcomes.map(({ kind, tookMs }) => `${kind} ${seconds(tookMs)}`).join(', ');
    progress(
      `round ${index + 1} of ${rounds.length}, ${trial.feed.count} events${grows ? `, growing to ${shards} shards` : ''}: ${summary}`,
    );
  }
  await eventually(() => expect(trial.feed.count).toBeGreaterThanOrEqual(minEvents), 600_000);
  calm.abort();
  const [unrelatedChanges, editions] = await Promise.all([churning, loading]);
  await eventually(() => expect(new Set(trial.ledger.editions)).toEqual(new Set([editions])));
  await resharding?.untilEarlierShardsEnd();
  const { held } = await trial.countsOf('rationed');

  const verdict = await trial.judge();
  say(describeRun({ seed, verdict, recoveries, unrelatedChanges, shards, editions, held }));
  expectFlawless(verdict);
  expect(unrelatedChanges).toBeGreaterThan(0);
  expect((await ok(cluster.weir.admin.get('/v1/alarms'))).items).toEqual([]);
  expect(cluster.matchers.filter(({ isRunning }) => !isRunning)).toEqual([]);
  return { ...verdict, faults: recoveries.length, shards };
}

function describeRun({ seed, verdict, recoveries, unrelatedChanges, shards, editions, held }) {
  const { events, expected, repeats, wrong } = verdict;
  const row = (first, ...others) =>
    `  ${first.padEnd(18)}${others.map((text) => text.padStart(12)).join('')}`;
  const recoveryRows = Object.keys(FAULTS).map((kind) => {
    const own = recoveries.filter((each) => each.kind === kind).sort((a, b) => a.tookMs - b.tookMs);
    const shown = [own.find(({ isAlone }) => isAlone), own[own.length >> 1], own.at(-1)];
    return row(kind, String(own.length), ...shown.map((each) => (each ? seconds(each.tookMs) : '-')));
  });
  return [
    `Seed ${seed}: ${events} events, ${expected} matches expected, ${recoveries.length} faults, ` +
      `${unrelatedChanges} unrelated changes; load average ${loadavg()[0].toFixed(1)}`,
    `  from ${SHARDS} shards to ${shards}, ${editions} versions of the tags, ${held} matches held by a quota`,
    `  missing ${wrong.missing}, extra ${wrong.extra}, repeats that differ ${wrong.differingRepeats}, ` +
      `out of order ${wrong.outOfOrder}, late ${wrong.late}, miscounted subscriptions ${wrong.miscounted.length}`,
    `  repeats ${repeats}`,
    'From a fault until its victim is back and every shard has matched an event made after that:',
    row('fault', 'count', 'alone', 'median', 'longest'),
    ...recoveryRows,
  ].join('\n');
}
