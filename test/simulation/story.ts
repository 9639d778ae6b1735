import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CellTable } from '../../shared/cells/cell-table.ts';
import { normalizeArea } from '../../shared/geo/area.ts';
import { scenarioBody } from '../../shared/model/scenario.ts';
import { sourceBody } from '../../shared/model/source.ts';
import { ALL_GRANTS } from '../../shared/model/subscriber.ts';
import { subscriptionBody } from '../../shared/model/subscription.ts';
import { openStore } from '../../shared/storage/open-store.ts';
import { deliveryTopic } from '../../shared/topics.ts';
import { buildTagSet } from '../../tag-loader/build-tag-set.ts';

export const SHARDS = 3;
export const SOURCE_SERIAL = 1;
const LATENESS_MS = 1000;
const SUBJECTS = Array.from({ length: 9 }, (_, index) =>
  index % 3 === 0 ? `user-${index}` : `1380000000${index}`,
);
const CELLS = ['a', 'b', 'c', 'd'];
const SUBSCRIBERS = ['north', 'south'];
const FENCES = ['f', 'g'];
export const DELIVERY_TOPICS = SUBSCRIBERS.map((subscriber) => deliveryTopic(subscriber, 'all'));

const SCENARIOS = {
  enter: { kind: 'enter' },
  dwell: { kind: 'dwell' },
  exit: { kind: 'exit' },
  event: { kind: 'event', where: { event: { n: [0] } } },
  change: { kind: 'change', field: 'n' },
  threshold: { kind: 'threshold', field: 'n', direction: 'above' },
  total: { kind: 'total', field: 'n', period: 'day' },
  absence: { kind: 'absence' },
};

/** Two cell tables and two tag sets, built by the real loader and then served from memory. */
export async function prepareStorage() {
  const folder = await mkdtemp(join(tmpdir(), 'weir-simulation-'));
  const disk = openStore(join(folder, 'store'));
  const tagSets = [];
  for (const version of [0, 1]) {
    const rows = SUBJECTS.map((subject, index) => `${subject},${(index + version) % 3}`);
    await writeFile(join(folder, 'tags.csv'), ['subject,tier', ...rows].join('\n'));
    const build = (firstShardCount, directory) =>
      buildTagSet(join(folder, 'tags.csv'), { key: 'subject', firstShardCount, store: disk, directory });
    tagSets.push(await build(SHARDS, `tags/${version}`));
    await build(1, `unsharded/tags/${version}`);
    const cells = (version === 0 ? CELLS : CELLS.toReversed()).map((cell, index) => [cell, 120 + index, 30]);
    await disk.put(`cells/${version}`, CellTable.from(cells).encode());
  }
  const files = new Map();
  for (const { key } of (
    await Promise.all(['tags', 'unsharded', 'cells'].map((name) => disk.list(name)))
  ).flat()) {
    files.set(key, await disk.read(key));
  }
  await rm(folder, { recursive: true });
  const serve = (fileOf) => ({
    size: async (key) => fileOf(key).length,
    read: async (key, range) =>
      Buffer.from(fileOf(key).subarray(range?.offset, range && range.offset + range.length)),
  });
  return {
    tagSets,
    store: serve((key) => files.get(key)),
    unshardedStore: serve((key) => files.get(`unsharded/${key}`) ?? files.get(key)),
  };
}

/**
 * What users do in one run: chapters of rule changes, each followed by events. A change takes effect at the
 * clock, so those that must give the same matches in every run are made while the source is stalled.
 */
export function writeStory(random, tagSets) {
  let serial = SOURCE_SERIAL;
  const serials = new Map();
  const serialOf = (key) => serials.set(key, serials.get(key) ?? ++serial).get(key);

  const fence = (subscriber, id) => {
    const circle = { lon: 120 + random.below(4), lat: 30, radiusMeters: random.pick([1000, 120_000]) };
    const area = normalizeArea({ circle, crs: 'wgs84', bufferMeters: 0 });
    const times = { graceSeconds: random.pick([0, 2, 5]), silenceSeconds: random.pick([6, 20]) };
    const key = `${subscriber}/${id}`;
    return { kind: 'fence', key, value: { serial: serialOf(key), subscriber, id, area, ...times } };
  };
  const subscription = (id, scenario = random.pick(Object.keys(SCENARIOS))) => {
    const subscriber = SUBSCRIBERS[id.length % 2];
    const params = {
      ...(['enter', 'dwell', 'exit'].includes(scenario) && { fences: FENCES }),
      ...(['dwell', 'absence'].includes(scenario) && { seconds: random.between(1, 8) }),
      ...(['threshold', 'total'].includes(scenario) && {
        value: random.pick([1, 2, { tag: 'tier', times: 1 }]),
      }),
    };
    const body = subscriptionBody.parse({
      scenario,
      params,
      tags: ['tier'],
      filter: random.chance(0.3) ? { tags: { tier: [0, 1] } } : undefined,
      cooldownSeconds: random.pick([0, 0, 7]),
      includePresent: ['enter', 'dwell', 'threshold'].includes(scenario) && random.chance(0.5),
    });
    const topic = deliveryTopic(subscriber, 'all');
    const value = { serial: ++serial, subscriber, id, body, topic, activation: ++serial };
    return { kind: 'subscription', key: `${subscriber}/${id}`, value };
  };
  const cells = () => ({ kind: 'cells', key: 'cells', value: { file: `cells/${random.below(2)}` } });
  const tags = () => ({ kind: 'tag-set', key: 'people', value: random.pick(tagSets) });
  const anyChange = () =>
    random.pick([
      cells,
      tags,
      () => fence(random.pick(SUBSCRIBERS), random.pick(FENCES)),
      () => subscription(random.pick(Object.keys(SCENARIOS))),
      () => ({ ...subscription(random.pick(Object.keys(SCENARIOS))), value: null }),
    ])();

  const source = sourceBody.parse({
    topics: ['feed'],
    subject: 'subject',
    time: 'ts',
    timeFormat: 'epoch-ms',
    cell: 'cell',
    fields: { n: 'number' },
    latenessSeconds: LATENESS_MS / 1000,
  });
  const opening = [
    { kind: 'source', key: 'feed', value: { serial: SOURCE_SERIAL, body: source, startOffsets: [] } },
    ...Object.entries(SCENARIOS).map(([key, body]) => ({
      kind: 'scenario',
      key,
      value: { serial: ++serial, body: scenarioBody.parse({ source: 'feed', ...body }) },
    })),
    ...SUBSCRIBERS.map((key) => ({
      kind: 'subscriber',
      key,
      value: { secret: key, grants: ALL_GRANTS, quotas: {} },
    })),
    cells(),
    tags(),
    ...SUBSCRIBERS.flatMap((subscriber) => FENCES.map((id) => fence(subscriber, id))),
    ...Object.keys(SCENARIOS).map((scenario) => subscription(scenario, scenario)),
  ];

  let newestMs = 1_700_000_000_000;
  const events = () => {
    newestMs += 2 * LATENESS_MS;
    return Array.from({ length: random.between(30, 60) }, () => {
      newestMs += random.pick([0, 0, 500, 1000, 3000]);
      const ts = newestMs - random.pick([0, 0, 500, LATENESS_MS]);
      return { subject: random.pick(SUBJECTS), ts, cell: random.pick(CELLS), n: random.below(4) };
    });
  };
  return {
    source,
    chapters: [opening, Array.from({ length: 4 }, anyChange)].map((changes) => ({
      changes,
      events: events(),
    })),
    /** A change that may come at any moment, since it touches no other subscription. */
    bystander: () => {
      const change = subscription(random.pick(['bystander-1', 'bystander-22']));
      return random.chance(0.3) ? { ...change, value: null } : change;
    },
  };
}
