/** Each part of a subject's state ends at its stated time. The properties check the same against the reference. */
import { describe, expect, test } from 'vitest';
import { DAY_MS } from '../shared/time/calendar.ts';
import { PlannedShard } from './support/planned-shard.ts';

const START_MS = Date.UTC(2026, 4, 1, 12);
const day = (days) => START_MS + days * DAY_MS;
const feed = {
  topics: ['feed', 'old'],
  subject: 'id',
  time: 'ts',
  cell: 'cell',
  fields: { n: 'number', note: 'string' },
};
const on = (kind, settings = {}) => ({ source: 'feed', kind, ...settings });
const start = (plan) => new PlannedShard({ sources: { feed }, ...plan }, ['gate']);

function apply(shard, timeMs, fields, cell = null) {
  shard.ingest([{ id: 'ann', timeMs, cell, fields }]);
  shard.advanceTo(timeMs + 1);
}

function storedAt(shard, clockMs) {
  shard.advanceTo(clockMs);
  shard.checkpoint();
  shard.restore();
  return [...shard.stored]
    .flatMap(([key, value]) => (key.includes('/block/') ? value.toString('latin1') : []))
    .join();
}

test("a roamer's position goes after 2 days, though a change and an absence keep the subject for 400", () => {
  const where = { event: { n: [1] } };
  const shard = start({
    scenarios: { change: on('change', { field: 'n' }), absence: on('absence', { where }) },
  });
  apply(shard, day(0), { n: 1, note: 'reading' });
  shard.checkpoint();
  apply(shard, day(0) + 1, { note: 'at the gate' }, 'gate');
  expect(storedAt(shard, day(2))).toContain('at the gate');
  expect(storedAt(shard, day(4) + 1)).not.toContain('at the gate');
  expect(storedAt(shard, day(400))).toContain('reading');
  expect(storedAt(shard, day(402))).toBe('');
});

test.each([
  [400 * DAY_MS - 1, [1]],
  [400 * DAY_MS, []],
])('a change and a last value, %i ms after their last reading, remember %j', (gapMs, remembered) => {
  const shard = start({
    liveTags: { last: on('last', { field: 'n' }) },
    scenarios: {
      change: on('change', { field: 'n' }),
      noted: on('event', { where: { event: { note: ['x'] } } }),
    },
    subscriptions: { change: { scenario: 'change' }, noted: { scenario: 'noted', tags: ['last'] } },
  });
  apply(shard, day(0), { n: 1 });
  apply(shard, day(300), { n: 1 });
  storedAt(shard, day(690));
  shard.ingest([{ note: 'x' }, { n: 2 }].map((fields) => ({ id: 'ann', timeMs: day(300) + gapMs, fields })));
  shard.advanceTo(day(701));
  expect(shard.matches.flatMap(({ data }) => data.previous?.n ?? [])).toEqual(remembered);
  expect(shard.matches.flatMap(({ data }) => data.tags.last ?? [])).toEqual(remembered);
});

test('a last value leaves the checkpoint, though its subject has other events', () => {
  const shard = start({ liveTags: { last: on('last', { field: 'note' }) } });
  apply(shard, day(0), { note: 'kept' });
  apply(shard, day(399), {});
  expect(storedAt(shard, day(400))).toContain('kept');
  expect(storedAt(shard, day(402))).toMatch(/^(?!.*kept).*ann/s);
});

test('a silence lasts for as long as a subscription waits for it', () => {
  const shard = start({
    scenarios: { absence: on('absence') },
    subscriptions: { gone: { scenario: 'absence', params: { seconds: 1000 * 86_400 } } },
  });
  apply(shard, day(0), {});
  for (const days of [30, 500, 999]) storedAt(shard, day(days));
  expect(storedAt(shard, day(1002))).toBe('');
  expect(shard.matches.map(({ timeMs }) => timeMs)).toEqual([day(1000)]);
});

describe('events that are years behind the clock', () => {
  test('still follow on from each other, and are forgotten after a day', () => {
    const shard = start({
      scenarios: { change: on('change', { field: 'n' }) },
      subscriptions: { change: { scenario: 'change', cooldownSeconds: 60 } },
    });
    shard.advanceTo(day(2000));
    for (const n of [1, 2, 3]) {
      apply(shard, day(0) + n, { n });
      storedAt(shard, day(2000 + n * 0.9));
    }
    expect(shard.matches.map(({ data }) => data.previous)).toEqual([{ n: 1 }]);
    expect(storedAt(shard, day(2005))).toBe('');
  });

  test('of a new subject count, whoever else the shard has forgotten', () => {
    const shard = start({
      scenarios: { high: on('threshold', { field: 'n', direction: 'above' }) },
      subscriptions: { high: { scenario: 'high', params: { value: 1 } } },
    });
    shard.ingest([{ id: 'bob', timeMs: day(1) }]);
    storedAt(shard, day(100));
    apply(shard, day(0), { n: 2 });
    expect(shard.matches).toHaveLength(1);
  });
});

test('the repeat marks of a topic that the source has given up go after 45 days', () => {
  const shard = start({});
  const topicsAt = (days) => {
    storedAt(shard, day(days));
    return JSON.parse(shard.stored.get('source/2')).repeats.map(({ topic }) => topic);
  };
  for (const topic of feed.topics) shard.ingest([{ id: 'ann', timeMs: day(0) }], topic);
  shard.change('source', 'feed', (old) => ({ ...old, body: { ...old.body, topics: ['feed'] } }));
  expect([1, 45, 46, 1000].map(topicsAt)).toEqual([feed.topics, feed.topics, ['feed'], ['feed']]);
});
