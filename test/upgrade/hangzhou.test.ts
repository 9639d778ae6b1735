/**
 * The last release's `weir up` is stopped halfway through a real trace, with matches held. Its folder is then
 * finished twice: by the release itself, and by this checkout, which also reshards on the way.
 */
import { mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { keepLogs } from '../chaos/cluster.ts';
import { beginResharding } from '../chaos/resharding.ts';
import { login } from '../support/api.ts';
import { eventually } from '../support/eventually.ts';
import { readPartition } from '../support/gateway.ts';
import { answered, comparable, connect, ok } from '../support/live.ts';
import { hasTestData, testData } from '../support/shared-data.ts';
import { startStack } from '../support/stack.ts';
import { buildRelease } from './release.ts';

const [SOURCE, PARTITIONS] = ['signalling', 6];
const BATCH_EVENTS = 500;
const MATCHES_PER_DAY = 200;
/** Both have the whole plan. The second sees pseudonyms, and soon runs out of its quota. */
const SUBSCRIBERS = {
  plain: [{ scenarios: '*', tags: '*', subjectIds: 'plain' }, {}],
  rationed: [{ scenarios: '*', tags: '*' }, { matchesPerDay: MATCHES_PER_DAY }],
};

const read = (name) => readFileSync(testData('hangzhou', name), 'utf8');
const readLines = (name) =>
  read(name)
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

/** Each is wholly newer than the last, so that no event is late however long the stack is stopped. */
function batchesOf(events) {
  const batches = [[]];
  for (const [index, event] of events.entries()) {
    if (batches.at(-1).length >= BATCH_EVENTS && event.ts > events[index - 1].ts) batches.push([]);
    batches.at(-1).push(event);
  }
  return batches;
}

describe.skipIf(!hasTestData)('a stack that the last release left halfway through the Hangzhou trace', () => {
  const accounts = {};
  let halfway, directory, stack, weir, plan, expected, batches, atStop, ofRelease, ofCheckout;

  async function start(command) {
    stack = await startStack({ directory, command, matchers: 2, shards: command && 4 });
    weir = await connect(stack);
  }

  async function stop() {
    await weir?.close();
    await stack?.stop();
    stack = weir = undefined;
  }

  const as = (subscriber) => login(stack.info().gatewayUrl, accounts[subscriber]);

  async function totalOf(subscriber, count) {
    const { items } = await ok((await as(subscriber)).get('/v1/subscriptions'));
    return items.reduce((sum, { counts }) => sum + counts[count], 0);
  }

  /** Sends that part of the trace, and waits until the shards have it. */
  async function send(fromShare, toShare) {
    const [from, to] = [fromShare, toShare].map((share) => Math.round(share * batches.length));
    for (let index = from; index < to; index++)
      await weir.produce(SOURCE, index % PARTITIONS, batches[index]);
    const events = batches.slice(0, to).flat().length;
    await eventually(async () =>
      expect((await ok(weir.admin.get(`/v1/sources/${SOURCE}`))).counts).toMatchObject({ events, late: 0 }),
    );
  }

  /** Each match once, in order of id. Two texts under one id would both be here. */
  async function matchesOf(subscriber) {
    const texts = new Set();
    for (const topic of await weir.kafka.admin.listTopics()) {
      if (!topic.startsWith(`weir.out.${subscriber}.`)) continue;
      for (const { partition } of await weir.kafka.admin.offsets(topic))
        await readPartition(weir.kafka, topic, partition, (record) => texts.add(String(record.value())));
    }
    return [...texts].map((text) => JSON.parse(text)).sort((a, b) => a.id.localeCompare(b.id));
  }

  async function install() {
    await weir.kafka.admin.ensureTopic({ name: SOURCE, partitions: PARTITIONS });
    for (const kind of ['sources', 'scenarios'])
      for (const [id, body] of Object.entries(plan[kind]))
        await ok(weir.admin.put(`/v1/${kind}/${id}`, body));
    await weir.upload('/v1/cells', read('cells.csv'));
    await weir.upload('/v1/tag-sets/people?key=msisdn', read('tags.csv'));
    for (const [name, [grants, quotas]] of Object.entries(SUBSCRIBERS)) {
      const subscriber = await weir.subscriber(name, grants, quotas);
      accounts[name] = subscriber.account;
      for (const [id, body] of Object.entries(plan.fences))
        await ok(subscriber.put(`/v1/fences/${id}`, body));
      await subscriber.subscribe(
        ...Object.entries(plan.subscriptions).map(([id, body]) => ({ id, ...body })),
      );
    }
  }

  async function finish() {
    await weir.untilSettled(SOURCE, batches.flat().length);
    expect(await totalOf('rationed', 'held')).toBeGreaterThan(atStop.held);
    await ok(weir.admin.patch('/v1/subscribers/rationed', { quotas: { matchesPerDay: null } }));
    for (const name of Object.keys(SUBSCRIBERS))
      await eventually(async () => expect(await totalOf(name, 'delivered')).toBe(expected.length));
    return { plain: await matchesOf('plain'), rationed: await matchesOf('rationed') };
  }

  beforeAll(async () => {
    const release = [process.execPath, (await buildRelease()).main];
    [plan, expected] = [JSON.parse(read('plan.json')), readLines('expected.jsonl')];
    batches = batchesOf(readLines('events.jsonl'));
    directory = mkdtempSync(join(tmpdir(), 'weir-upgrade-'));
    halfway = `${directory}-halfway`;

    await start(release);
    await install();
    await send(0, 0.5);
    atStop = await eventually(async () => {
      const report = await ok(
        (await as('plain')).get('/v1/reports/matches?from=2012-08-01T00:00:00Z&to=2012-09-01T00:00:00Z'),
      );
      expect(report.items, 'the archive has begun').not.toEqual([]);
      const held = await totalOf('rationed', 'held');
      expect(held).toBeGreaterThan(0);
      return { held, delivered: await matchesOf('plain') };
    });
    await stop();
    await execa('cp', ['-a', directory, halfway]);

    await start(release);
    await send(0.5, 1);
    ofRelease = await finish();
    await stop();
    rmSync(directory, { recursive: true });
    renameSync(halfway, directory);

    await start();
    await send(0.5, 0.7);
    const resharding = await beginResharding(weir, 16);
    await send(0.7, 1);
    await resharding.untilSucceeded();
    await resharding.untilEarlierShardsEnd();
    ofCheckout = await finish();
  });

  afterAll(async () => {
    if (directory && !ofCheckout) keepLogs(directory);
    await stop();
    for (const each of [directory, halfway]) if (each) rmSync(each, { recursive: true, force: true });
  });

  it('ends with exactly the expected matches', async () => {
    expect(comparable(ofCheckout.plain)).toEqual(comparable(expected));
    expect((await ok(weir.admin.get('/v1/alarms'))).items).toEqual([]);
  });

  it('delivers the held ones too, with the ids and pseudonyms that the release gives', () => {
    expect(ofCheckout.rationed).toHaveLength(expected.length);
    expect(ofCheckout).toEqual(ofRelease);
  });

  it('reconciles the whole trace from the archive', () =>
    eventually(async () => {
      const reconciled = await answered(
        weir.admin,
        weir.admin.post('/v1/reconciliations', { hours: 87_600 }),
      );
      expect(reconciled).toMatchObject({
        agreed: 2 * expected.length,
        missing: 0,
        extra: 0,
        excused: 0,
        skipped: [],
      });
    }));

  it('explains a match that the release delivered', async () => {
    const { id, subject, time, data } = atStop.delivered.find(
      ({ data }) => data.subscription === 'lake-arrivals',
    );
    const query = new URLSearchParams({ subject, at: time });
    const explained = await ok(
      (await as('plain')).get(`/v1/subscriptions/${data.subscription}/explain?${query}`),
    );
    expect(explained.decision).toMatchObject({ step: 'delivered', matchId: id });
  });
});
