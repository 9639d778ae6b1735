/** A contender under a steady feed that is dated by the wall clock. */
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { liveEvents } from './live-events.ts';
import { startMeter } from './meter.ts';
import { untilStalled } from './weir-run.ts';
import { outputTopics, ruleSet } from './weir-setup.ts';

const LATENESS_MS = 5000;
const TICK_MS = 10;
const MAX_STEP_MS = 200;
/** The clock starts a lateness after the feed, and the first timers a few seconds after that. */
const MIN_LEAD_IN_MS = 10_000;
const MAX_LEAD_IN_MS = 60_000;
const MAX_CATCH_UP_MS = 40_000;
/** A subject's first event costs several times a later one, and the top rate is that of a whole run. */
const LEAD_IN_EVENTS_A_SUBJECT = 3;
/** The clock is reported once a second. */
const CAUGHT_UP_MS = LATENESS_MS + 1500;
const PREPARED_SECONDS = 32;
const ACTIVATIONS_A_SECOND = 5;

/** A contender begins to read a topic. Its `untilCurrent` ends once it has caught up, and no sooner than `leadInMs`. */
const weirWith = (bench, set) => async (topic, leadInMs) => {
  const source = await bench.setup.openSource(set, topic);
  await source.start();
  const { matcher: matchers, gateway, archiver } = bench.stack.info().pids;
  return {
    pids: { matchers, gateway, archiver },
    async untilCurrent() {
      await sleep(leadInMs);
      for (const endMs = Date.now() + MAX_CATCH_UP_MS; Date.now() < endMs; await sleep(500))
        if (Date.now() - Date.parse((await source.status()).clock) < CAUGHT_UP_MS) return;
    },
    countLate: async (sent) => (await untilStalled(source, sent)).late,
  };
};

/** A late event would end its job, and with it the matches. */
const flinkAs = (peer) => async (topic, leadInMs) => {
  peer.ask({ topic, live: { currentWithinMs: CAUGHT_UP_MS, notBeforeMs: Date.now() + leadInMs } });
  const untilCurrent = () =>
    Promise.race([
      peer.untilSaid('current').catch(() => {}),
      sleep(leadInMs + MAX_CATCH_UP_MS, undefined, { ref: false }),
    ]);
  return { pids: { Flink: [peer.pid] }, untilCurrent, countLate: () => 0 };
};

/** Produces at a steady rate for as long as `work` takes, and adds what was achieved to its answer. */
async function underLoad(bench, startContender, eventsPerSecond, work) {
  const { topics, size } = bench;
  const topic = `live-${Date.now()}`;
  await topics.admin.ensureTopic({ name: topic, partitions: size.partitions });
  const stream = liveEvents(size, Math.ceil(eventsPerSecond * PREPARED_SECONDS));
  const knownAfterMs = (1000 * LEAD_IN_EVENTS_A_SUBJECT * size.subjects) / eventsPerSecond;
  const leadInMs = Math.min(MAX_LEAD_IN_MS, Math.max(MIN_LEAD_IN_MS, knownAfterMs));
  const contender = await startContender(topic, leadInMs);
  const startMs = Date.now();
  let [sent, isOver] = [0, false];
  const produce = async () => {
    while (!isOver) {
      const owed = Math.floor(((Date.now() - startMs) * eventsPerSecond) / 1000) - sent;
      // A feed that has fallen behind catches up in small steps, so that events leave soon after they are dated.
      const count = Math.min(owed, Math.ceil((MAX_STEP_MS * eventsPerSecond) / 1000));
      const batch = stream.take(count);
      await Promise.all([topics.append(topic, batch), count < owed ? nextTurn() : sleep(TICK_MS)]);
      sent += count;
    }
    return (1000 * sent) / (Date.now() - startMs);
  };
  const measure = () =>
    contender
      .untilCurrent()
      .then(async () => {
        const meter = startMeter([], { ...contender.pids, broker: bench.stack.info().pids.kafka });
        const ownBefore = process.cpuUsage();
        const result = await work();
        const [{ otherCpuSeconds, wallSeconds }, own] = [meter(), process.cpuUsage(ownBefore)];
        const used = {
          ...otherCpuSeconds,
          'producer and consumer': (own.user + own.system) / 1e6,
        };
        return {
          ...result,
          cores: Object.fromEntries(
            Object.entries(used).map(([name, seconds]) => [name, seconds / wallSeconds]),
          ),
        };
      })
      .finally(() => {
        isOver = true;
      });
  const [result, achievedPerSecond] = await Promise.all([measure(), produce()]);
  const late = await contender.countLate(sent);
  return { ...result, eventsPerSecond, achievedPerSecond, late };
}

/** The cores that Weir's roles use together, and the rest of what `underLoad` finds. */
export async function measureCores(bench, eventsPerSecond, seconds) {
  const load = await underLoad(bench, weirWith(bench, await bench.prepareWeir()), eventsPerSecond, () =>
    sleep(1000 * seconds, {}),
  );
  const { matchers, gateway, archiver } = load.cores;
  return { ...load, ownCores: matchers + gateway + archiver };
}

/** Rules like the set's own, under other ids. `count` sets how narrow their filters are. */
export function extraRules(set, label, size, count) {
  return ruleSet(set.name, { ...size, subscriptions: count }).rules.map((rule, index) => ({
    ...rule,
    body: { ...rule.body, id: `${label}-${index}` },
  }));
}

/**
 * The workload's dwells take minutes, so dwells of 2 to 4 s are added over every fence, narrowed to an eighth of the
 * events to keep the match rate near the workload's. No grace or silence ends in so short a run.
 */
function quickRules(set, size) {
  return extraRules(set, 'quick', size, size.subscribers).map(({ subscriber, body }, index) => ({
    subscriber,
    kind: 'dwell',
    body: {
      ...body,
      scenario: `${set.name}-area-dwell`,
      channel: 'area-dwell',
      params: { fences: body.params.fences, seconds: 2 + (index % 3) },
      filter: { ...body.filter, event: { rat: ['3G'] } },
    },
  }));
}

/** How long after its `time` and the lateness each match is read, by what fired it. */
async function readDelays({ topics }, outputs, seconds) {
  const delaysMs = { event: [], timer: [] };
  await topics.followFrom(await topics.ends(outputs), AbortSignal.timeout(1000 * seconds), (record) => {
    const { time, type, data } = JSON.parse(String(record.value()));
    const isByEvent = type.endsWith('enter') || data.visit.lastSeenAt === time;
    delaysMs[isByEvent ? 'event' : 'timer'].push(Date.now() - Date.parse(time) - LATENESS_MS);
  });
  return { delaysMs };
}

export async function measureLatency(bench, eventsPerSecond, seconds) {
  const set = await bench.prepareWeir();
  const quick = quickRules(set, bench.size);
  for (const rule of quick) await bench.setup.subscribe(rule);
  const result = await underLoad(bench, weirWith(bench, set), eventsPerSecond, () =>
    readDelays(bench, outputTopics('weir', [...set.rules, ...quick]), seconds),
  );
  await bench.setup.unsubscribe(quick);
  return result;
}

export async function measureFlinkLatency(bench, eventsPerSecond, seconds) {
  const set = await bench.prepareWeir();
  const rules = [...set.rules, ...quickRules(set, bench.size)];
  const peer = await bench.liveFlink(rules);
  return underLoad(bench, flinkAs(peer), eventsPerSecond, () =>
    readDelays(bench, outputTopics('flink', rules), seconds),
  ).finally(peer.stop);
}

/** Calls `act` for each item at a steady pace, without waiting for the last answer, until `signal` aborts. */
export async function paced(items, perSecond, act, signal?) {
  const calls = [];
  const startMs = Date.now();
  for (const [index, item] of items.entries()) {
    await sleep(Math.max(0, startMs + (1000 * index) / perSecond - Date.now()));
    if (signal?.aborted) break;
    calls.push(act(item));
    // Its failure is thrown below.
    calls.at(-1).catch(() => {});
  }
  return Promise.all(calls);
}

/** From sending each POST until a GET says `active`. */
export async function measureActivation(bench, eventsPerSecond, seconds) {
  const { setup, size } = bench;
  const set = await bench.prepareWeir();
  const count = ACTIVATIONS_A_SECOND * seconds;
  const rules = extraRules(set, 'activated', size, Math.max(count, size.subscriptions)).slice(0, count);
  let asking = Promise.resolve();
  const activate = async (rule) => {
    const startMs = performance.now();
    await setup.subscribe(rule);
    // They become active in order, and asking after all at once would load the gateway the more the slower it is.
    asking = asking.then(() => setup.untilActive(rule));
    await asking;
    return performance.now() - startMs;
  };
  const result = await underLoad(bench, weirWith(bench, set), eventsPerSecond, async () => ({
    delaysMs: await paced(rules, ACTIVATIONS_A_SECOND, activate),
  }));
  await setup.unsubscribe(rules);
  return result;
}
