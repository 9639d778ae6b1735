import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { eventually } from '../support/eventually.ts';
import { ok } from '../support/live.ts';
import { WEIR_MAIN } from '../support/stack.ts';
import { Feed } from './feed.ts';
import { Ledger } from './ledger.ts';
import { CELLS, planOf, tagsOf, wanderers } from './workload.ts';

const PARTITIONS = 4;

/** Puts a plan in force for the subscriber `id`, with a feed for its source and a ledger of its matches. */
export async function install({ weir }, id, plan, feedOptions) {
  await weir.kafka.admin.ensureTopic({ name: id, partitions: PARTITIONS });
  for (const kind of ['sources', 'scenarios']) {
    for (const [key, body] of Object.entries(plan[kind]))
      await ok(weir.admin.put(`/v1/${kind}/${key}`, body));
  }
  const subscriber = await weir.subscriber(id);
  for (const [key, body] of Object.entries(plan.fences)) await ok(subscriber.put(`/v1/fences/${key}`, body));
  const answers = await subscriber.subscribe(
    ...Object.entries(plan.subscriptions).map(([key, body]) => ({ id: key, ...body })),
  );
  const ledger = new Ledger();
  const received = await subscriber.matches(answers, (record) => ledger.add(String(record.value())));
  const topics = [...new Set(answers.map(({ delivery }) => delivery.topic))];
  const feed = new Feed(weir.kafka, { topic: id, partitions: PARTITIONS, ...feedOptions });
  return {
    subscriber,
    feed,
    ledger,
    /** Waits until every shard has delivered a match for an event that is not made yet. */
    untilFlowing: () => ledger.untilAllShardsPass(feed.count),
    /** Waits until the ledger has all that the subscriber's topics hold now. */
    async untilRead() {
      const partitions = (await Promise.all(topics.map((topic) => weir.kafka.admin.offsets(topic)))).flat();
      const stored = partitions.reduce((sum, { endOffset }) => sum + endOffset, 0);
      await eventually(() => expect(received.length).toBeGreaterThanOrEqual(stored));
    },
  };
}

/** The workload on a cluster, to be judged against `weir replay` once the cluster has been put through something. */
export async function startTrial(cluster, { id, seed, subjectCount }) {
  const { weir } = cluster;
  const plan = planOf(id);
  const folder = join(cluster.directory, `trial-${id}`);
  const files = { 'plan.json': JSON.stringify(plan), 'cells.csv': CELLS, 'tags.csv': tagsOf(subjectCount) };
  mkdirSync(folder);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  await weir.upload('/v1/cells', files['cells.csv']);
  await weir.upload('/v1/tag-sets/people?key=phone', files['tags.csv']);
  const feedOptions = { eventAt: wanderers(seed, subjectCount), file: join(folder, 'events.jsonl') };
  const installed = await install(cluster, id, plan, feedOptions);
  const { subscriber, feed, ledger } = installed;

  async function replay() {
    const args = 'replay plan.json --events events.jsonl --cells cells.csv --tags tags.csv --tag-key phone';
    const options = { cwd: folder, maxBuffer: 500 * 2 ** 20 };
    const { stdout } = await promisify(execFile)(process.execPath, [WEIR_MAIN, ...args.split(' ')], options);
    return stdout.trim().split('\n');
  }

  async function miscounted() {
    const wrong = [];
    for (const key of Object.keys(plan.subscriptions)) {
      const { counts } = await subscriber.status(key);
      const received = ledger.counts.get(key) ?? 0;
      const isRight =
        counts.delivered === received && counts.held === 0 && counts.matched === received + counts.suppressed;
      if (!isRight) wrong.push({ subscription: key, received, ...counts });
    }
    return wrong;
  }

  return {
    ...installed,
    plan,

    /** Ends the feed, lets the source settle, and compares. */
    async judge() {
      await feed.pause();
      const stored = (await weir.kafka.admin.offsets(id)).map(({ endOffset }) => endOffset);
      expect(stored, 'the feed stored each event once').toEqual(feed.endOffsets);
      const expected = await replay();
      // If these waits run out, the verdict says what is wrong.
      await weir.untilSettled(id, feed.count).catch(() => {});
      await eventually(async () => {
        expect(ledger.distinct).toBeGreaterThanOrEqual(expected.length);
        expect(await miscounted()).toEqual([]);
      }, 45_000).catch(() => {});
      await installed.untilRead();

      const { missing, extra } = ledger.compareWith(expected);
      const { counts } = await ok(weir.admin.get(`/v1/sources/${id}`));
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
          late: counts.late,
          uncountedEvents: feed.count - counts.events,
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
    late: 0,
    uncountedEvents: 0,
    miscounted: [],
    neverMatched: [],
  });
}
