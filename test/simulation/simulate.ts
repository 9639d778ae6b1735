import { deepStrictEqual, strictEqual } from 'node:assert';
import { shownQueues } from '../../matcher/metrics.ts';
import { decodeHead } from '../../matcher/runtime/checkpoint-format.ts';
import { firstLayout } from '../../shared/layout.ts';
import { decodeEntry } from '../../shared/shard-log/entry.ts';
import { internalTopics, TOPICS } from '../../shared/topics.ts';
import { Broker } from './broker.ts';
import { applyLog, undisturbedLog } from './expected.ts';
import { Fleet } from './fleet.ts';
import { Relay } from './relay.ts';
import { DELIVERY_TOPICS, SHARDS, writeStory } from './story.ts';
import { World } from './world.ts';

/** Runs one seed. It throws if a promise is broken, and otherwise returns what the run went through. */
export async function simulate(seed, storage, print = () => {}) {
  const world = new World(seed);
  const startMs = world.nowMs;
  const broker = new Broker(world);
  for (const { name, partitions } of internalTopics(firstLayout(SHARDS)))
    broker.ensureTopic(name, partitions);
  for (const topic of ['feed', ...DELIVERY_TOPICS]) broker.ensureTopic(topic, 2);
  const trace = (line) => print(`${((world.nowMs - startMs) / 1000).toFixed(3)} ${line}`);
  const run = {
    world,
    broker,
    storage,
    relay: new Relay(broker),
    fleet: new Fleet(world, broker, storage.store, trace),
    story: writeStory(world.random, storage.tagSets),
  };
  try {
    await world.run(() => play(run));
  } finally {
    // A killed matcher's work never ends, so its queues would keep the whole run in memory.
    shownQueues.clear();
    deepStrictEqual(run.fleet.errors, []);
  }
  return check(run);
}

async function play(run) {
  const { world, broker, relay, fleet, story } = run;
  const { random } = world;
  let isStormy = true;
  const disturb = async () => {
    for (await world.sleep(500); isStormy; await world.sleep(random.between(100, 3000))) {
      fleet.injectFault(DELIVERY_TOPICS);
      relay.moveHorizon();
    }
  };
  broker.failureRate = random.pick([0, 0.005, 0.03]);
  for (const machine of fleet.machines.slice(0, random.between(1, 2))) fleet.start(machine);
  void disturb();

  for (const chapter of story.chapters) {
    chapter.configNumber = relay.publish(chapter.changes);
    chapter.produced = await produce(run, chapter.events);
    if (chapter === story.chapters.at(-1)) {
      await world.sleep(random.between(0, 5000));
      isStormy = false;
      broker.failureRate = 0;
    }
    // The shards themselves may be far behind: only their logs must have the stall.
    const clockMs = Math.max(...chapter.events.map(({ ts }) => ts)) + 1;
    const hasClock = ({ history }) => history.some(({ value }) => decodeEntry(value).clockMs === clockMs);
    await world.until(
      'the source to stall',
      () => broker.topics.get(TOPICS.shardLog).every(hasClock),
      600_000,
    );
  }
  await world.until('every shard to checkpoint the end of its log, holding nothing', () => isAtRest(broker));
}

/** The feed never rests for 2 s, and is never more out of order than the lateness: so no event may be late. */
async function produce({ world, broker, relay, story }, events) {
  const { random } = world;
  const partitions = broker.topics.get('feed');
  const produced = [];
  let favourite = 0;
  for (const event of events) {
    if (random.chance(0.01)) broker.ensureTopic('feed', partitions.length + 1);
    if (random.chance(0.05)) favourite = random.below(partitions.length);
    if (random.chance(0.04)) relay.publish([story.bystander()]);
    // A clean election loses nothing, and must raise no alarm.
    if (random.chance(0.03))
      random.pick([...broker.topics.get(TOPICS.shardLog), ...broker.topics.get(TOPICS.progress)]).elect();
    const partition = random.chance(0.8) ? favourite : random.below(partitions.length);
    produced.push({ event, partition, offset: partitions[partition].endOffset });
    partitions[partition].append([{ key: null, value: JSON.stringify(event) }], random.chance(0.1));
    if (random.chance(0.3)) await world.sleep(random.between(0, 1200));
  }
  return produced;
}

function isAtRest(broker) {
  return broker.topics.get(TOPICS.changelog).every(({ records }, shard) => {
    const latest = new Map(records.map(({ key, value }) => [String(key), value]));
    const isHolding = [...latest].some(([key, value]) => key.startsWith('held/') && value !== null);
    const { endOffset } = broker.partition(TOPICS.shardLog, shard);
    return !isHolding && latest.has('head') && decodeHead(latest.get('head')).logOffset === endOffset;
  });
}

function bySubjectAndTopic(matches) {
  const streams = {};
  for (const { topic, text } of matches) {
    const stream = `${topic} ${JSON.parse(text).subject}`;
    streams[stream] = [...(streams[stream] ?? []), text];
  }
  return streams;
}

async function check({ broker, relay, fleet, story, storage }) {
  const { changes } = relay;
  const { source } = story;
  const delivered = DELIVERY_TOPICS.flatMap((topic) =>
    broker.topics
      .get(topic)
      .flatMap(({ history }) => history.map(({ value }) => ({ topic, text: String(value) }))),
  );
  const distinct = [...new Map(delivered.map((match) => [match.text, match])).values()];
  strictEqual(
    new Set(distinct.map(({ text }) => JSON.parse(text).id)).size,
    distinct.length,
    'a repeat differs',
  );

  const undisturbed = await applyLog(undisturbedLog(source, story.chapters), {
    changes,
    source,
    store: storage.unshardedStore,
    index: 0,
  });
  const textsOf = (matches) =>
    matches
      .map(({ text }) => text)
      .filter((text) => !text.includes('bystander'))
      .sort();
  deepStrictEqual(textsOf(distinct), textsOf(undisturbed.matches));

  // The bystanders' matches, and each subject's order, follow from the logs as they were really written.
  const shards = await Promise.all(
    broker.topics.get(TOPICS.shardLog).map(({ history }, index) =>
      applyLog(
        history.map(({ value }) => value),
        { changes, source, store: storage.store, index },
      ),
    ),
  );
  deepStrictEqual(bySubjectAndTopic(distinct), bySubjectAndTopic(shards.flatMap(({ matches }) => matches)));
  deepStrictEqual(
    shards.map(({ shard }) => shard.sourceStatuses()[0].late),
    [0, 0, 0],
    'an event was late',
  );
  deepStrictEqual(relay.reports('alarm'), []);

  const changelog = broker.topics.get(TOPICS.changelog).flatMap(({ history }) => history);
  return {
    faults: fleet.faults,
    matches: distinct.length,
    repeats: delivered.length - distinct.length,
    held: changelog.filter(({ key, value }) => String(key).startsWith('held/') && value !== null).length,
    fenced: broker.fencedCommits,
    horizons: relay.horizon > 0 ? 1 : 0,
  };
}
