/** Each part gives rows for the table of targets, and the runs behind them. They run in this order. */

import { setTimeout as sleep } from 'node:timers/promises';
import { Bench } from './bench.ts';
import { measureCheckpoints } from './checkpoints.ts';
import { FEEDS } from './feeds.ts';
import { timeCalls, timeQuestions, timeReplay } from './interfaces.ts';
import { measureIsolation } from './isolation/isolation.ts';
import {
  extraRules,
  measureActivation,
  measureCores,
  measureFlinkLatency,
  measureLatency,
  paced,
} from './live-load.ts';
import { median, percentile, startMeter } from './meter.ts';
import { figure, row } from './table.ts';
import { untilCheckpointed } from './weir-run.ts';
import { scaled } from './workload.ts';

const LIVE_SECONDS = 20;
const IDLE_SECONDS = 15;
const HOLIDAY_RULES = 1000;
const HOLIDAY_SECONDS = 60;
const MANY_SHARDS = 256;
/** Two of the archiver's rounds. */
const SHARDS_SECONDS = 30;

async function eachRound({ rounds }, run) {
  const results = [];
  for (let round = 0; round < rounds; round++) results.push(await run(round));
  return results;
}

async function onOwnStack(bench, changes, work) {
  const own = new Bench({ ...bench, ...changes });
  bench.onClose(() => own.close());
  await own.open();
  return work(own).finally(() => own.close());
}

const baselines = (bench) => eachRound(bench, (round) => bench.baseline(round));

/** The contenders take turns, so that a slow spell of the machine falls on all of them. */
async function besideWeir(bench, contenders) {
  const runs = { Weir: [] };
  await eachRound(bench, async (round) => {
    runs.Weir.push(await bench.baseline(round));
    for (const [name, run] of Object.entries(contenders)) runs[name] = [...(runs[name] ?? []), await run()];
  });
  return runs;
}

const ratios = (runs, others, key = 'cpuSeconds') => runs.map((run, round) => run[key] / others[round][key]);

const halfTopRate = async (bench) => median((await baselines(bench)).map((run) => run.eventsPerSecond)) / 2;

function loadRows(what, loads) {
  const of = (measure) => loads.map(measure);
  return [
    row(
      `${what}: events fed a second, of ${figure(loads[0].eventsPerSecond)} meant`,
      of((load) => load.achievedPerSecond),
      '',
    ),
    row(
      `${what}: late events`,
      of((load) => load.late),
      '',
    ),
    ...Object.keys(loads[0].cores).map((name) =>
      row(
        `${what}: cores used by the ${name}`,
        of((load) => load.cores[name]),
        '',
      ),
    ),
  ];
}

function stateRow(runs, { subjectsSeen }) {
  const bytes = runs.map(({ stateBytes }) => stateBytes / subjectsSeen);
  return row(`state a subject, with ${figure(subjectsSeen)} seen`, bytes, ' bytes', 'under', 150);
}

function archiverRow(runs, what = 'the archiver against the matchers') {
  const shares = runs.map(({ otherCpuSeconds, matcherSeconds }) => otherCpuSeconds.archiver / matcherSeconds);
  return row(what, shares, '×', 'under', 0.25);
}

export const PARTS = {
  /** First, while the matchers hold nothing else. It has one round. */
  isolation: measureIsolation,

  async flink(bench) {
    const runs = await besideWeir(bench, {
      'Flink, RocksDB': () => bench.flink('rocksdb'),
      'Flink, heap': () => bench.flink('hashmap'),
    });
    const measure = 'events a CPU-second, against Flink with';
    const rows = [
      row(`${measure} RocksDB`, ratios(runs['Flink, RocksDB'], runs.Weir), '×', 'at least', 6),
      row(`${measure} heap state`, ratios(runs['Flink, heap'], runs.Weir), '×', 'at least', 2),
      archiverRow(runs.Weir),
    ];
    return { rows, runs };
  },

  async floor(bench) {
    const runs = await besideWeir(bench, { floor: () => bench.floor() });
    return {
      rows: [row('CPU an event, against the floor', ratios(runs.Weir, runs.floor), '×', 'at most', 1.5)],
      runs,
    };
  },

  /** It comes before any other part replaces the plain run's source, whose archive it asks about. */
  async interfaces(bench) {
    await baselines(bench);
    const rows = [];
    const add = (rounds, suffix = '') => {
      for (const what of Object.keys(rounds[0]))
        rows.push(
          row(
            what + suffix,
            rounds.map((seconds) => seconds[what]),
            ' s',
          ),
        );
    };
    const { size } = bench;
    const [tenth, hundredth] = [10, 100].map((part) => ({ ...size, events: Math.ceil(size.events / part) }));
    add(await eachRound(bench, () => timeQuestions(bench)), `, on ${figure(size.events)} events`);
    await bench.weir('Weir, briefly', { changes: hundredth });
    add(await eachRound(bench, () => timeQuestions(bench)), `, on ${figure(hundredth.events)} events`);
    for (const each of [hundredth, tenth]) {
      const seconds = await eachRound(bench, () => timeReplay(bench, each));
      rows.push(row(`weir replay, on ${figure(each.events)} events`, seconds, ' s'));
    }
    add(await eachRound(bench, () => timeCalls(bench)));
    return { rows };
  },

  /** A tenth of the world, on a stack of its own with one matcher, in each format and under each kind of rule. */
  async feeds(bench) {
    const size = scaled(0.1, bench.size);
    const [rows, runs] = [[], {}];
    await onOwnStack(bench, { size, matchers: 1 }, async (small) => {
      for (const kind of bench.feeds) {
        const { what, target } = FEEDS[kind];
        // The yardstick is taken beside each run, so that the machine's drift falls on both.
        const own = await eachRound(bench, async () => ({
          ...(await small.weirOn(kind)),
          parseSeconds: await small.parseSeconds(size),
        }));
        const against = own.map(({ cpuSeconds, parseSeconds }) => cpuSeconds / parseSeconds);
        rows.push(row(`${what}: all roles against parsing`, against, '×', 'at most', target));
        runs[`Weir, ${what}`] = own;
      }
    });
    return { rows, runs };
  },

  async log(bench) {
    const [Weir, feed] = [await baselines(bench), await bench.feed()];
    const fewer = (total, key) => Weir.map(({ shardLog }) => total / shardLog[key]);
    const rows = [
      row('shard log against the source: fewer records', fewer(feed.count, 'records'), '×', 'at least', 10),
      row('shard log against the source: fewer bytes', fewer(feed.bytes, 'bytes'), '×', 'at least', 5),
    ];
    return { rows, runs: { Weir } };
  },

  /** The matchers hold the rules and the state of a whole run, and the source is read but has nothing new. */
  async idle(bench) {
    await bench.baseline(0);
    await untilCheckpointed(bench.topics);
    const shares = await eachRound(bench, async () => {
      const meter = startMeter(bench.stack.info().pids.matcher);
      await sleep(1000 * IDLE_SECONDS);
      const { cpuSecondsEach, wallSeconds } = meter();
      return (100 * Math.max(...cpuSecondsEach)) / wallSeconds;
    });
    return { rows: [row('the busier matcher with no traffic, of a core', shares, '%', 'under', 2)] };
  },

  async latency(bench) {
    const rate = await halfTopRate(bench);
    const loads = await eachRound(bench, () => measureLatency(bench, rate, LIVE_SECONDS));
    const rowsOf = (cause) => {
      const at = (share) => loads.map(({ delaysMs }) => percentile(delaysMs[cause], share));
      const measure = `produced to consumed, beyond the lateness, fired by ${cause}s`;
      const count = figure(median(loads.map(({ delaysMs }) => delaysMs[cause].length)));
      return [
        row(`${measure}: p99 of ${count}`, at(0.99), ' ms', 'under', 300),
        row(`${measure}: p50`, at(0.5), ' ms'),
      ];
    };
    const beside = async (what, measure) => {
      const others = await eachRound(bench, measure);
      const at = (share) =>
        others.map(({ delaysMs }) => percentile([...delaysMs.event, ...delaysMs.timer], share));
      return [
        row(`${what}: p99`, at(0.99), ' ms'),
        row(`${what}: p50`, at(0.5), ' ms'),
        ...loadRows(what, others),
      ];
    };
    return {
      rows: [
        ...rowsOf('event'),
        ...rowsOf('timer'),
        ...loadRows('latency', loads),
        ...(await beside('Flink with heap state at that rate', () =>
          measureFlinkLatency(bench, rate, LIVE_SECONDS),
        )),
        ...(await beside('Weir at a tenth of the top rate', () =>
          measureLatency(bench, rate / 5, LIVE_SECONDS),
        )),
      ],
    };
  },

  async activation(bench) {
    const rate = await halfTopRate(bench);
    const loads = await eachRound(bench, () => measureActivation(bench, rate, LIVE_SECONDS));
    const at = (share) => loads.map(({ delaysMs }) => percentile(delaysMs, share));
    const rows = [
      row(`POST to active, under load: p99 of ${loads[0].delaysMs.length}`, at(0.99), ' ms', 'under', 1000),
      row('POST to active, under load: p50', at(0.5), ' ms'),
    ];
    return { rows: [...rows, ...loadRows('activation', loads)] };
  },

  /** Compares the events of that minute, or all of them if they take less, with the same events in a plain run. */
  async holiday(bench) {
    const { setup, size } = bench;
    const set = await bench.prepareWeir();
    const rules = extraRules(set, 'holiday', size, Math.max(HOLIDAY_RULES, size.subscriptions)).slice(
      0,
      HOLIDAY_RULES,
    );
    const holiday = async () => {
      let created = [];
      const beside = async (flowing) => {
        created = await paced(
          rules,
          HOLIDAY_RULES / HOLIDAY_SECONDS,
          (rule) => setup.subscribe(rule),
          flowing,
        );
      };
      const run = await bench.weir('Weir, on a holiday', { beside });
      await setup.unsubscribe(rules.slice(0, created.length));
      return { ...run, created: created.length };
    };
    const runs = await besideWeir(bench, { 'Weir, on a holiday': holiday });
    const busy = runs['Weir, on a holiday'];
    const falls = busy.map(({ progress }, round) => {
      const minute = progress.findLast(({ seconds }) => seconds <= HOLIDAY_SECONDS);
      const plain = runs.Weir[round].progress.findLast(({ events }) => events <= minute.events);
      return 100 * (1 - minute.events / minute.seconds / (plain.events / plain.seconds));
    });
    const rows = [
      row('fall in throughput as 1,000 subscriptions are created in a minute', falls, '%', 'under', 10),
      row(
        'holiday: subscriptions created',
        busy.map(({ created }) => created),
        '',
      ),
    ];
    return { rows, runs };
  },

  /** The stack restarts a matcher that dies, so the second is frozen instead, and its work moves to the first. */
  async scaling(bench) {
    const Weir = await baselines(bench);
    const [, second] = bench.stack.info().pids.matcher;
    const thaw = () => process.kill(second, 'SIGCONT');
    process.kill(second, 'SIGSTOP');
    const alone = await eachRound(bench, () => bench.weir('Weir, one matcher', { matchers: 1 })).finally(
      thaw,
    );
    const rows = [
      row('two matchers against one: throughput', ratios(Weir, alone, 'eventsPerSecond'), '×'),
      row('two matchers against one: CPU an event', ratios(Weir, alone), '×'),
    ];
    return { rows, runs: { Weir, 'Weir, one matcher': alone } };
  },

  async checkpoints(bench) {
    const subjects = Math.ceil(bench.size.subjects / 2);
    const runs = await eachRound(bench, () => measureCheckpoints(subjects));
    const of = (key, factor = 1) => runs.map((run) => factor * run[key]);
    const rows = [
      row(`a full checkpoint of ${figure(subjects)} subjects`, of('fullBytes', 1e-6), ' MB'),
      row('a checkpoint after a random 1% had an event, of a full one: mean', of('meanShare', 100), '%'),
      row('the same: largest', of('largestShare', 100), '%', 'under', 5),
      row('longest hold of the thread by a checkpoint', of('longestMs'), ' ms', 'at most', 50),
    ];
    return { rows };
  },

  /** It needs only the plain run, so it is the quickest way to see Weir's speed too. */
  async state(bench) {
    const Weir = await baselines(bench);
    return { rows: [stateRow(Weir, await bench.feed()), archiverRow(Weir)], runs: { Weir } };
  },

  /** At a tenth of the top rate, packs are as small as in a large cluster. The shard count never goes down again. */
  async shards(bench) {
    const rate = (await halfTopRate(bench)) / 5;
    return onOwnStack(bench, {}, async (own) => {
      const measure = () => eachRound(own, () => measureCores(own, rate, SHARDS_SECONDS));
      const [count, few] = [await own.setup.shardCount(), await measure()];
      await own.setup.reshard(MANY_SHARDS);
      const many = await measure();
      const what = `CPU at the same rate, ${MANY_SHARDS} shards against ${count}`;
      const rows = [
        row(what, ratios(many, few, 'ownCores'), '×', 'at most', 1.3),
        ...loadRows(`${count} shards`, few),
        ...loadRows(`${MANY_SHARDS} shards`, many),
      ];
      return { rows };
    });
  },

  async subjects(bench) {
    const { size } = bench;
    const Weir = await baselines(bench);
    const changes = { subjects: 10 * size.subjects };
    const name = `Weir, ${figure(changes.subjects)} subjects`;
    const many = await eachRound(bench, () => bench.weir(name, { changes }));
    const measure = `CPU an event, ${figure(changes.subjects)} subjects against ${figure(size.subjects)}`;
    const rows = [
      row(measure, ratios(many, Weir), '×', 'at most', 1.5),
      stateRow(many, await bench.feed({ ...size, ...changes })),
    ];
    return { rows, runs: { Weir, [name]: many } };
  },

  /** Last, since the largest set of rules stays in the matchers' memory. */
  async rules(bench) {
    const { subscriptions: usual, subscribers } = bench.size;
    // A subscription's fences must all be its subscriber's, so there are no fewer of them than subscribers.
    const [few, many] = [Math.min(usual, subscribers), 10 * usual];
    const nameOf = (count) => `Weir, ${figure(count)} subscriptions`;
    const runsWith = (subscriptions) =>
      eachRound(bench, () => bench.weir(nameOf(subscriptions), { changes: { subscriptions } }));
    const [Weir, withFew, withMany] = [await baselines(bench), await runsWith(few), await runsWith(many)];
    const measure = (count, other) => `CPU an event, ${figure(count)} subscriptions against ${figure(other)}`;
    const rows = [
      row(measure(usual, few), ratios(Weir, withFew), '×', 'at most', 1.3),
      row(measure(many, usual), ratios(withMany, Weir), '×', 'at most', 1.3),
    ];
    return { rows, runs: { Weir, [nameOf(few)]: withFew, [nameOf(many)]: withMany } };
  },
};
