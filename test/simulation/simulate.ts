import { deepStrictEqual, ok } from 'node:assert';
import { shownQueues } from '../../matcher/metrics.ts';
import { internalTopics, topicsOf } from '../../shared/topics.ts';
import { Broker } from './broker.ts';
import { check, deliveredTo, miscounted } from './check.ts';
import { underThoseCooldowns } from './cut-cooldowns.ts';
import { matchesOfEvents, matchesOfLogs } from './expected.ts';
import { Fleet } from './fleet.ts';
import { Logs } from './logs.ts';
import { Producer } from './producer.ts';
import { Relay } from './relay.ts';
import { reshard } from './reshard.ts';
import { isExcused, lastingStops } from './stops.ts';
import { DELIVERY_TOPICS, SOURCES, writeStory } from './story.ts';
import { World } from './world.ts';

const DAY_MS = 86_400_000;
/** The first shard count, and what each resharding multiplies it by. */
const GROWTHS = [[3], [1, 2], [2, 2], [3, 2], [1, 4], [2, 4], [1, 2, 2], [1, 2, 4]];

/** Runs one seed. It throws if a promise is broken, and otherwise returns counts of what the run went through. */
export async function simulate(seed, storage, print = () => {}) {
  const world = new World(seed);
  const { random } = world;
  // In some runs the day of the quotas turns.
  world.nowMs = Math.ceil(world.nowMs / DAY_MS) * DAY_MS - random.between(10_000, 200_000);
  const startMs = world.nowMs;
  const broker = new Broker(world);
  const [firstShardCount, ...factors] = random.pick(GROWTHS);
  const relay = new Relay(broker, firstShardCount);
  for (const { name, partitions } of internalTopics(relay.layout)) broker.ensureTopic(name, partitions);
  for (const topic of DELIVERY_TOPICS) broker.ensureTopic(topic, 2);
  const trace = (line) => print(`${((world.nowMs - startMs) / 1000).toFixed(3)} ${line}`);
  const story = writeStory(random, (version) => storage.tagSetFor(version, relay.layout));
  const run = {
    world,
    broker,
    storage,
    story,
    trace,
    startMs,
    relay,
    factors,
    fleet: new Fleet(world, broker, storage.store, trace, story.maxHeldMatches),
    producer: new Producer(world, broker, story.sources),
    logs: new Logs(broker, relay),
    seen: { pauses: 0, quotasReached: 0, reshardings: 0, reshardingsWithHeld: 0 },
  };
  let expected;
  try {
    expected = await world.run(() => play(run));
  } finally {
    // A killed matcher's work never ends, so its queues would keep the whole run in memory.
    shownQueues.clear();
    deepStrictEqual(run.fleet.errors, []);
  }
  return {
    ...check(run, expected),
    ...run.seen,
    held: run.logs.heldParcelCount,
    fenced: broker.fencedCommits,
    horizons: run.relay.horizon > 0 ? 1 : 0,
    faults: run.fleet.faults,
  };
}

/** Resolves with the matches that are expected. */
async function play(run) {
  const { world, broker, relay, fleet, story, producer, trace } = run;
  const { random } = world;
  let isStormy = true;
  const disturb = async () => {
    for (await world.sleep(500); isStormy; await world.sleep(random.between(100, 3000))) {
      fleet.injectFault(DELIVERY_TOPICS, SOURCES);
      relay.moveHorizon();
    }
  };
  const losesCalls = random.chance(2 / 3);
  broker.failureRate = losesCalls ? random.pick([0.005, 0.03]) : 0;
  for (const machine of fleet.machines.slice(0, random.between(1, 2))) fleet.start(machine);
  void disturb();
  const growing = grow(run);
  // Its failure is heard below.
  growing.catch(() => {});

  for (const chapter of story.chapters) {
    const isLast = chapter === story.chapters.at(-1);
    chapter.configNumber = await relay.putInForce(chapter.drawChanges());
    trace(`CHAPTER from config ${chapter.configNumber}`);
    await produce(run, isLast);
    if (!isLast) producer.drawLevel();
    chapter.sent = producer.takeSent();
    if (isLast) {
      await world.sleep(random.between(0, 5000));
      liftQuota(run, losesCalls);
      isStormy = false;
      broker.failureRate = 0;
    }
    for (const source of story.sources) await untilStalled(run, source);
  }

  await growing;
  return settle(run);
}

/** If a wait here runs out in silence, the check says what is wrong. */
async function settle(run) {
  const { world, broker, relay, logs } = run;
  await relay.untilMarked();
  const { endOffsets } = logs;
  const [ofEvents, candidates] = [await matchesOfEvents(run), await matchesOfLogs(run)];
  const ofLogsGiven = (delivered) => underThoseCooldowns(run, candidates, delivered);
  const hasAll = () => {
    const delivered = new Set(deliveredTo(broker));
    return ofLogsGiven(delivered).every((match) => delivered.has(match.text) || isExcused(run, match));
  };
  await world.until('the matches', hasAll, 60_000).catch(() => {});
  await world.until('every shard to checkpoint its log, holding nothing', () =>
    logs.areCheckpointedTo(endOffsets),
  );
  await world.until('every stop to end', () => lastingStops(run).length === 0);
  // A former owner's last word stands until the next full report, which may be 31 seconds away.
  await world.until('the counts', () => miscounted(run, ofEvents).length === 0, 35_000).catch(() => {});
  return { ofEvents, ofLogs: ofLogsGiven(new Set(deliveredTo(broker))) };
}

/** Each resharding comes at a moment of its own. */
async function grow(run) {
  const { world, factors } = run;
  for (const factor of factors) {
    await world.sleep(world.random.between(0, 30_000 / factors.length));
    await reshard(run, factor);
  }
}

/** One chapter's events, and what else users do meanwhile. */
async function produce(run, isLastChapter) {
  const { world, broker, relay, story, producer } = run;
  const { random } = world;
  const count = random.between(25, 50);
  const breakAt = random.below(count);
  let interrupted;
  for (let step = 0; step < count; step++) {
    if (step === breakAt) interrupted = interrupt(run, random.pick(story.sources), isLastChapter);
    if (random.chance(0.03)) relay.publish([story.bystander()]);
    if (random.chance(0.02)) relay.publish([story.stageTags()]);
    if (story.hasStops && random.chance(0.05)) relay.publish([story.setSuspended(random.chance(0.5))]);
    // A clean election loses nothing, and must raise no alarm.
    const { shardLog, progress } = topicsOf(relay.layout);
    if (random.chance(0.03))
      random.pick([shardLog, progress].flatMap((topic) => broker.topics.get(topic))).elect();
    producer.step();
    if (random.chance(0.3)) await world.sleep(random.between(0, 1200));
  }
  await interrupted;
}

/**
 * One source falls silent for a while, or is paused. Matches go on without a paused source's live tags, so one that
 * has any is paused only when all its events are in. One that has none is paused at once, and builds up a backlog.
 */
async function interrupt(run, source, mayLast) {
  const { world, relay, story, producer, trace } = run;
  const { random } = world;
  const isPause = random.chance(0.5);
  const setPaused = (paused) => {
    trace(`${paused ? 'PAUSE' : 'RESUME'} ${source.id}`);
    return relay.putInForce([story.setPaused(source, paused)]);
  };
  if (source.hasLiveTags || !isPause) producer.silenced.add(source);
  if (isPause) {
    if (source.hasLiveTags) await untilStalled(run, source);
    await setPaused(true);
    run.seen.pauses++;
  }
  if (mayLast && source.hasLiveTags && random.chance(0.5)) return;
  await world.sleep(random.between(500, 6000));
  if (isPause) await setPaused(false);
  producer.silenced.delete(source);
}

async function untilStalled({ world, producer, logs }, source) {
  const clockMs = producer.stallMsOf(source);
  if (clockMs > 0) await world.until(`${source.id} to stall`, () => logs.haveClock(source, clockMs), 600_000);
}

/** A call that has timed out may still arrive, after its share of the quota has gone to another. */
function liftQuota({ world, broker, relay, story, startMs, seen }, losesCalls) {
  const { topic, matchesPerDay } = story.quota;
  relay.publish([story.liftQuota()]);
  if (matchesPerDay === undefined) return;
  const allowed = matchesPerDay * (1 + Math.floor(world.nowMs / DAY_MS) - Math.floor(startMs / DAY_MS));
  const sent = new Set(deliveredTo(broker, [topic])).size;
  ok(losesCalls || sent <= allowed, `${sent} matches were sent under a quota of ${allowed}`);
  if (sent === allowed) seen.quotasReached++;
}
