import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { eventually } from '../support/eventually.ts';
import { ok } from '../support/live.ts';
import { WEIR_MAIN } from '../support/stack.ts';
import { SHARDS } from './cluster.ts';
import { Feeds } from './feed.ts';
import { Ledger } from './ledger.ts';
import { CELLS, oneSource, tagsOf } from './workload.ts';

const PARTITIONS = 4;

async function putAll(api, path, items = {}) {
  for (const [key, body] of Object.entries(items)) await ok(api.put(`${path}/${key}`, body));
}

/**
 * Puts a workload's plan in force for the subscriber `id`, with a feed for its sources and a ledger of its matches.
 * A `rationed` subscription goes to a second subscriber, who has a daily quota, and its filter for a scope.
 */
export async function install(
  { weir },
  id,
  { plan, shares, eventAt, rationed, folder, shardCount = SHARDS },
) {
  for (const name of Object.keys(shares))
    await weir.kafka.admin.ensureTopic({ name, partitions: PARTITIONS });
  await putAll(weir.admin, '/v1/sources', plan.sources);
  await putAll(weir.admin, '/v1/live-tags', plan.liveTags);
  await putAll(weir.admin, '/v1/scenarios', plan.scenarios);
  const ledger = new Ledger(plan.subscriptions, shardCount);
  const owners = new Map();
  const [topics, received] = [new Set(), []];
  async function subscribe(subscriber, bodies) {
    const answers = await subscriber.subscribe(...bodies);
    received.push(await subscriber.matches(answers, (record) => ledger.add(String(record.value()))));
    for (const answer of answers) {
      owners.set(answer.id, subscriber);
      topics.add(answer.delivery.topic);
    }
  }

  const subscriber = await weir.subscriber(id);
  await putAll(subscriber, '/v1/fences', plan.fences);
  await putAll(subscriber, '/v1/audiences', plan.audiences);
  const bodies = Object.entries(plan.subscriptions).map(([key, body]) => ({ id: key, ...body }));
  await subscribe(
    subscriber,
    bodies.filter((body) => body.id !== rationed?.subscription),
  );
  if (rationed) {
    const { filter: scope, ...body } = bodies.find((each) => each.id === rationed.subscription);
    const grants = { scenarios: '*', tags: '*', subjectIds: 'plain', scope };
    await subscribe(await weir.subscriber(body.id, grants, { matchesPerDay: rationed.matchesPerDay }), [
      body,
    ]);
  }

  const feed = new Feeds(weir.kafka, { shares, partitions: PARTITIONS, eventAt, folder });
  return {
    feed,
    ledger,
    countsOf: async (subscription) => (await owners.get(subscription).status(subscription)).counts,
    /** Waits until every shard has delivered a match for an event that is not made yet. */
    untilFlowing: () => ledger.untilAllShardsPass(feed.count),
    /** Waits until the ledger has all that the subscribers' topics hold now. */
    async untilRead() {
      const partitions = (
        await Promise.all([...topics].map((topic) => weir.kafka.admin.offsets(topic)))
      ).flat();
      const stored = partitions.reduce((sum, { endOffset }) => sum + endOffset, 0);
      const readCount = () => received.reduce((sum, { length }) => sum + length, 0);
      await eventually(() => expect(readCount()).toBeGreaterThanOrEqual(stored));
    },
  };
}

/** A workload on a cluster, to be judged against `weir replay` once the cluster has been put through something. */
export async function startTrial(cluster, { workloadOf = oneSource, shardCount, ...options }) {
  const { weir } = cluster;
  const { id, subjectCount } = options;
  const workload = workloadOf(options);
  const { plan, rationed } = workload;
  const folder = join(cluster.directory, `trial-${id}`);
  const files = { 'plan.json': JSON.stringify(plan), 'cells.csv': CELLS, 'tags.csv': tagsOf(subjectCount) };
  mkdirSync(folder);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const loadTags = (edition) => weir.upload('/v1/tag-sets/people?key=phone', tagsOf(subjectCount, edition));
  await weir.upload('/v1/cells', files['cells.csv']);
  await loadTags(0);
  const installed = await install(cluster, id, { ...workload, folder, shardCount });
  const { feed, ledger, countsOf } = installed;

  async function replay() {
    const args = [
      ...'replay plan.json --cells cells.csv --tags tags.csv --tag-key phone'.split(' '),
      ...feed.each.flatMap(({ topic }) => ['--events', `${topic}=${topic}.jsonl`]),
    ];
    const options = { cwd: folder, maxBuffer: 500 * 2 ** 20 };
    const { stdout } = await promisify(execFile)(process.execPath, [WEIR_MAIN, ...args], options);
    return stdout.trim().split('\n');
  }

  async function miscounted() {
    const wrong = [];
    for (const key of Object.keys(plan.subscriptions)) {
      const counts = await countsOf(key);
      const received = ledger.counts.get(key) ?? 0;
      const isRight =
        counts.delivered === received && counts.held === 0 && counts.matched === received + counts.suppressed;
      if (!isRight) wrong.push({ subscription: key, received, ...counts });
    }
    return wrong;
  }

  async function sourceCount(name) {
    const sources = await Promise.all(
      feed.each.map(({ topic }) => ok(weir.admin.get(`/v1/sources/${topic}`))),
    );
    return sources.reduce((sum, { counts }) => sum + counts[name], 0);
  }

  return {
    ...installed,
    plan,
    loadTags,

    /** Ends the feed, lifts the quota, lets the sources settle, and compares. */
    async judge() {
      await feed.pause();
      for (const { topic, endOffsets } of feed.each) {
        const stored = (await weir.kafka.admin.offsets(topic)).map(({ endOffset }) => endOffset);
        expect(stored, 'the feed stored each event once').toEqual(endOffsets);
      }
      if (rationed)
        await ok(
          weir.admin.patch(`/v1/subscribers/${rationed.subscription}`, { quotas: { matchesPerDay: null } }),
        );
      const expected = await replay();
      // If these waits run out, the verdict says what is wrong.
      await Promise.allSettled(feed.each.map(({ topic, count }) => weir.untilSettled(topic, count)));
      await eventually(async () => {
        expect(ledger.distinct).toBeGreaterThanOrEqual(expected.length);
        expect(await miscounted()).toEqual([]);
      }, 45_000).catch(() => {});
      await installed.untilRead();

      const { missing, extra } = ledger.compareWith(expected);
      return {
        events: feed.count,
        expected: expected.length,
        repeats: ledger.repeats,
        examples: { missing: missing.slice(0, 3), extra: extra.slice(0, 3) },
        wrong: {
          missing: missing.length,
          extra: extra.length,
          differingRepeats: ledger.differingRepeats,
          outOfOrder: ledger.outOfOrder,
          editionsGoneBack: ledger.editionsGoneBack,
          late: await sourceCount('late'),
          uncountedEvents: feed.count - (await sourceCount('events')),
          miscounted: await miscounted(),
          neverMatched: Object.keys(plan.subscriptions).filter((key) => !ledger.counts.has(key)),
        },
      };
    },
  };
}

export function expectFlawless({ wrong, examples }) {
  expect(wrong, JSON.stringify(examples, null, 1)).toEqual({
    missing: 0,
    extra: 0,
    differingRepeats: 0,
    outOfOrder: 0,
    editionsGoneBack: 0,
    late: 0,
    uncountedEvents: 0,
    miscounted: [],
    neverMatched: [],
  });
}
