/** What a broadcast costs, and how it ends. `broadcast-properties` shows that its matches are the right ones. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { Teller } from '../matcher/core/broadcast/teller.ts';
import { takeCensus } from '../matcher/core/census.ts';
import { Emitter } from '../matcher/core/emitter.ts';
import { planChanges } from '../matcher/replay/plan-config.ts';
import { Broadcaster } from '../matcher/runtime/broadcaster.ts';
import { planBody } from '../shared/model/plan.ts';
import { Condition } from '../shared/runtime/condition.ts';
import { toSubjectKey } from '../shared/subject.ts';
import { eventually } from './support/eventually.ts';
import { shardByHand } from './support/hand-shard.ts';
import { PlannedShard } from './support/planned-shard.ts';

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const START = Date.parse('2026-05-01T00:00:00Z');
const PEOPLE = 5000;
const phone = (number) => String(13_900_000_000 + number);
const TEMPLATE = { scenario: 'enter', params: { fences: ['city'] } };

/** So many people are in the city, and none has been announced. */
function crowd(count = PEOPLE) {
  const feed = { topics: ['feed'], subject: 'id', time: 'ts', cell: 'cell', fields: {} };
  const plan = {
    sources: { feed },
    scenarios: { enter: { source: 'feed', kind: 'enter' }, exit: { source: 'feed', kind: 'exit' } },
    fences: { city: { cells: ['in'], graceSeconds: 0, silenceSeconds: 86_400 } },
    subscriptions: { template: { ...TEMPLATE, startsAt: '2099-01-01T00:00:00Z' } },
  };
  const run = new PlannedShard(plan, ['in', 'out'], { isPaced: true });
  const stored = (kind, key) => run.shard.config.book.entities[kind].at(key, run.shard.config.number);
  let serial = 1000;
  const seeAll = (timeMs, cell = 'in') => {
    run.ingest(Array.from({ length: count }, (_, index) => ({ id: phone(index), timeMs, cell })));
    run.advanceTo(timeMs + 1);
  };
  seeAll(START);
  return Object.assign(run, {
    seeAll,
    subscribe(id, body = {}, subscriber = 'plan') {
      if (stored('subscriber', subscriber) === undefined) {
        run.change('subscriber', subscriber, () => stored('subscriber', 'plan'));
        run.change('fence', `${subscriber}/city`, () => ({
          ...stored('fence', 'plan/city'),
          subscriber,
          serial: ++serial,
        }));
      }
      const template = stored('subscription', 'plan/template').body;
      run.change('subscription', `${subscriber}/${id}`, () => ({
        ...{
          serial: ++serial,
          subscriber,
          id,
          topic: `${subscriber}.${body.channel ?? id}`,
          activation: ++serial,
        },
        body: { ...template, startsAt: undefined, includePresent: true, ...body },
      }));
    },
    setPaused: (id, isPaused) =>
      run.change('subscription', `plan/${id}`, (old) => ({ ...old, activation: isPaused ? null : ++serial })),
    sendSlice: () => run.shard.readyBroadcasts()[0].sendSlice(),
    sendAll() {
      while (run.shard.isBroadcasting) run.shard.readyBroadcasts()[0].sendSlice();
    },
    subjectsOf: (id) => run.matches.flatMap(({ data, subject }) => (data.subscription === id ? subject : [])),
    /** How many steps the open broadcasts need before the change. */
    stepsBefore(kind, key, edit) {
      const { book, number } = run.shard.config;
      book.apply({ number: number + 1, kind, key, value: edit(stored(kind, key)) });
      const next = { ...run.shard.config, number: number + 1 };
      const { length } = [...run.shard.prepareFor(next)];
      run.shard.configure(next);
      return length;
    },
    storedBytes() {
      run.checkpoint();
      return [...run.stored.values()].reduce((sum, { length }) => sum + length, 0);
    },
  });
}

const everyone = (count = PEOPLE) => Array.from({ length: count }, (_, index) => phone(index));

test("a shrunken fence's exits leave in parts, each after its subject's announcement", () => {
  const run = crowd(1200);
  run.subscribe('all', { channel: 'both' });
  run.subscribe('left', { scenario: 'exit', includePresent: false, channel: 'both', cooldownSeconds: 60 });
  const { flush } = Emitter.prototype;
  let mostPending = 0;
  const spy = vi.spyOn(Emitter.prototype, 'flush').mockImplementation(function (turnMsOf) {
    mostPending = Math.max(mostPending, this.pending.length);
    flush.call(this, turnMsOf);
  });
  run.change('fence', 'plan/city', (old) => ({ ...old, area: { ...old.area, cells: ['out'] } }));
  spy.mockRestore();
  expect(mostPending).toBe(500);
  const stories = new Map();
  for (const { subject, data } of run.matches)
    stories.set(subject, [...(stories.get(subject) ?? []), data.subscription]);
  expect([...stories]).toEqual(everyone(1200).map((subject) => [subject, ['all', 'left']]));
});

test("cooldowns are counted exactly, and go at their subscription's deletion, from what is stored too", () => {
  const run = crowd(600);
  const counts = () => {
    const found = [];
    takeCensus(run.shard.sourceShards()[0], 0, (_, what, count) => what === 'cooldowns' && found.push(count));
    return found;
  };
  for (const id of ['gone', 'kept']) run.subscribe(id, { oncePerSubject: true });
  run.sendAll();
  run.checkpoint();
  run.change('erasure', 'one', () => ({ subjects: [phone(0)] }));
  expect(counts()).toEqual([599, 599]);
  run.checkpoint();
  run.change('subscription', 'plan/gone', () => null);
  expect(counts()).toEqual([599]);
  run.checkpoint();
  run.restore();
  expect(counts()).toEqual([599]);
  run.matches.length = 0;
  run.seeAll(START + HOUR, 'out');
  run.seeAll(START + 2 * HOUR);
  expect(run.subjectsOf('kept')).toEqual([phone(0)]);
});

describe('a broadcast', () => {
  test('makes no match until it is asked, and then a slice, even if everyone has moved on', () => {
    const run = crowd();
    run.subscribe('all');
    run.seeAll(START + HOUR, 'out');
    expect(run.matches).toEqual([]);
    run.sendSlice();
    expect(run.matches).toHaveLength(500);
    run.checkpoint();
    run.restore();
    run.sendAll();
    expect(run.subjectsOf('all')).toEqual(everyone());
    expect(new Set(run.matches.map(({ data }) => data.visit.lastSeenAt))).toEqual(
      new Set([new Date(START).toISOString()]),
    );
  });

  test('is made too of those whom a changed fence finds inside', () => {
    const run = crowd();
    run.subscribe('all');
    run.sendAll();
    run.seeAll(START + HOUR, 'out');
    run.change('fence', 'plan/city', (old) => ({ ...old, area: { ...old.area, cells: ['in', 'out'] } }));
    expect(run.matches).toHaveLength(PEOPLE);
    run.sendAll();
    expect(run.matches.filter(({ data }) => data.visit.alreadyInside)).toHaveLength(PEOPLE);
  });

  test('stores a few bytes for one who changes before their turn, and no more for further subscriptions', () => {
    const bytesWith = (count) => {
      const run = crowd();
      for (let index = 0; index < count; index++) run.subscribe(`all-${index}`);
      run.seeAll(START + HOUR);
      return run.storedBytes() / PEOPLE;
    };
    const [none, one, four] = [0, 1, 4].map(bytesWith);
    expect(one - none).toBeLessThan(25);
    expect(four - one).toBeLessThan(1);
  });

  test("needs no work before another subscriber's change or a new quota, and sends nothing before its own edit", () => {
    const run = crowd();
    run.subscribe('all');
    run.subscribe('theirs', { includePresent: false }, 'other');
    const filtered = (old) => ({ ...old, body: { ...old.body, filter: { fence: ['nowhere'] } } });
    expect(run.stepsBefore('subscription', 'other/theirs', filtered)).toBe(0);
    expect(run.stepsBefore('fence', 'other/city', (old) => old)).toBe(0);
    expect(run.stepsBefore('subscriber', 'plan', (old) => ({ ...old, quotas: { matchesPerDay: 5 } }))).toBe(
      0,
    );
    expect(run.stepsBefore('subscription', 'plan/all', filtered)).toBeGreaterThan(1);
    expect(run.matches).toEqual([]);
    run.sendAll();
    expect(run.subjectsOf('all')).toEqual(everyone());
  });

  test('ends at a pause, which starts no cooldown for those who were not told, and says where it was cut', () => {
    const run = crowd();
    run.subscribe('once', { oncePerSubject: true });
    run.seeAll(START + HOUR);
    run.sendSlice();
    run.setPaused('once', true);
    run.checkpoint();
    run.restore();
    expect(run.shard.isBroadcasting).toBe(false);
    expect([...run.shard.unmadeRuns().values()]).toEqual([[[START + 1, START + 1, PEOPLE]]]);
    run.setPaused('once', false);
    run.sendAll();
    expect(run.subjectsOf('once')).toEqual(everyone());
    run.change('subscription', 'plan/once', () => null);
    expect(run.shard.unmadeRuns().size).toBe(0);
  });

  test('is cut in one pass with all others that end at the same change', () => {
    const stepsToEnd = (count) => {
      const run = crowd();
      for (let index = 0; index < count; index++) run.subscribe(`all-${index}`);
      run.seeAll(START + HOUR, 'out');
      const { book, number } = run.shard.config;
      for (let index = 0; index < count; index++)
        book.apply({
          number: number + 1 + index,
          kind: 'subscription',
          key: `plan/all-${index}`,
          value: null,
        });
      const { length } = [...run.shard.prepareFor({ ...run.shard.config, number: number + count })];
      expect([run.shard.isBroadcasting, run.matches]).toEqual([false, []]);
      return length;
    };
    expect(stepsToEnd(5)).toBe(stepsToEnd(1));
  });

  test('goes on in an heir from where it stood', () => {
    const run = crowd(2000);
    run.subscribe('all');
    run.sendSlice();
    const odd = everyone(2000).filter((_, index) => index % 2 === 1);
    const keys = new Set(odd.map(toSubjectKey));
    run.stored.clear();
    run.shard.bequeath((key) => keys.has(key), true, run.put);
    run.restore();
    run.sendAll();
    expect(run.subjectsOf('all').slice(500)).toEqual(odd.slice(250));
  });

  // `vitest run broadcasts --update` writes this sample again, which is right only until its version is released.
  test('writes the bytes of its sample, and goes on from them', async () => {
    const file = join(import.meta.dirname, 'golden/matcher/broadcast-v1.json');
    const run = crowd(3);
    run.subscribe('all');
    run.shard.readyBroadcasts()[0].sendSlice(1);
    run.ingest([{ id: phone(2), timeMs: START + HOUR, cell: 'out' }]);
    run.advanceTo(START + 2 * HOUR);
    run.checkpoint();
    const sample = [...run.stored].map(([key, value]) => [key, value.toString('base64')]);
    await expect(`${JSON.stringify(Object.fromEntries(sample), null, 1)}\n`).toMatchFileSnapshot(file);

    const golden = Object.entries(JSON.parse(readFileSync(file, 'utf8')));
    run.stored = new Map(golden.map(([key, value]) => [key, Buffer.from(value, 'base64')]));
    run.restore();
    run.sendAll();
    expect(run.subjectsOf('all')).toEqual(everyone(3));
  });

  test('keeps nothing of one who is erased', () => {
    const run = crowd(3);
    run.subscribe('all');
    run.seeAll(START + HOUR, 'out');
    run.checkpoint();
    run.change('erasure', 'e', () => ({ subjects: [phone(1)] }));
    run.checkpoint();
    run.restore();
    run.sendAll();
    expect(run.subjectsOf('all')).toEqual([phone(0), phone(2)]);
  });

  test('is sent before its source forgets its subjects', () => {
    const run = crowd(3);
    run.subscribe('all');
    run.change('source', 'feed', (old) => ({ ...old, body: { ...old.body, subject: 'other' } }));
    expect(run.subjectsOf('all')).toEqual(everyone(3));
  });

  test('stops waiting for room within a day, and has ended after one', () => {
    const run = crowd();
    const isOverdue = () => run.shard.readyBroadcasts()[0].isOverdue;
    run.subscribe('all');
    run.seeAll(START + 22 * HOUR);
    expect(isOverdue()).toBe(false);
    run.advanceTo(START + DAY);
    expect([isOverdue(), run.matches.length]).toEqual([true, 0]);
    expect(run.advanceTo(START + DAY + HOUR)).toBeGreaterThan(5);
    expect(run.subjectsOf('all')).toEqual(everyone());
  });

  test('sends what it has of a subject, rather than keep ever more', () => {
    const run = crowd(1);
    for (let index = 1; index <= 40; index++) {
      run.subscribe(`all-${index}`);
      run.seeAll(START + 1000 * index);
    }
    expect(run.matches).toHaveLength(8);
    run.sendAll();
    expect(new Set(run.matches.map(({ data }) => data.visit.lastSeenAt)).size).toBe(40);
    expect(run.matches).toHaveLength(40);
  });
});

describe("a broadcast that shows another source's live tag", () => {
  /** It opens an hour after the start, when the tag is 1 and its source is far behind. */
  async function opened() {
    const source = { topics: ['t'], subject: 'who', time: 'ts', fields: { n: 'number' } };
    const plan = planBody.parse({
      sources: { usage: source, balances: source },
      liveTags: { mb: { source: 'usage', kind: 'sum', field: 'n', days: 2 } },
      scenarios: { low: { source: 'balances', kind: 'threshold', field: 'n', direction: 'below' } },
      subscriptions: {
        low: {
          scenario: 'low',
          params: { value: 10 },
          tags: ['mb'],
          includePresent: true,
          startsAt: new Date(START + HOUR).toISOString(),
        },
      },
    });
    const run = await shardByHand(planChanges(plan), undefined, { isPaced: true });
    const send = (id, afterMs, n) => {
      run.ingest({ source: id, subject: phone(0), timeMs: START + afterMs, fields: { n } });
      run.advance(id, START + afterMs + 1);
    };
    send('usage', 0, 1);
    send('balances', 0, 5);
    run.advance('balances', START + HOUR + 1);
    const sendAll = () => {
      run.restore();
      run.core().readyBroadcasts()[0].sendSlice();
      return run.matches.map(({ data }) => data.tags.mb);
    };
    return { ...run, use: (afterMs, n) => send('usage', afterMs, n), sendAll };
  }

  test('waits for that source, with no match in the waiting room', async () => {
    const run = await opened();
    expect(run.core().readyBroadcasts()).toEqual([]);
    expect(run.core().oneTime.waitingFor()).toEqual([['usage', run.core().broadcasting()]]);
    expect(run.checkpoint().filter((key) => key.startsWith('across/matches'))).toEqual([]);
    run.use(HOUR - 1, 2);
    expect(run.sendAll()).toEqual([3]);
  });

  test('does not see what that source brings after it was taken for drained', async () => {
    const run = await opened();
    run.stopWaiting();
    run.use(HOUR - 1, 2);
    expect(run.sendAll()).toEqual([1]);
  });

  test('is judged before that source forgets how the tag stood', async () => {
    const run = await opened();
    run.advance('usage', START + HOUR + MINUTE);
    run.advance('balances', START + 2 * HOUR);
    run.advance('usage', START + 30 * DAY);
    expect(run.sendAll()).toEqual([1]);
  });
});

describe('the broadcaster', () => {
  async function whileRunning(run, fullTopics, check, isAnyLogHeld = () => false) {
    const outbox = {
      changed: new Condition(),
      hasRoom: (topic) => !fullTopics.has(topic),
      dispatch: vi.fn(),
    };
    const stop = new AbortController();
    const context = { shard: run.shard, outbox, relief: { isNeeded: false }, maxLooseMatches: 20_000 };
    const broadcaster = new Broadcaster({
      ...context,
      mayChangeShard: () => true,
      isAnyLogHeld,
      alter: (change) => change(),
    });
    const running = broadcaster.run(stop.signal);
    try {
      await check(outbox, broadcaster);
    } finally {
      stop.abort();
      await running;
    }
  }

  test('gives each subscriber every other slice, however many topics it has', async () => {
    const run = crowd(2000);
    for (const id of ['a', 'b', 'c']) run.subscribe(id);
    run.subscribe('d', {}, 'other');
    await whileRunning(run, new Set(), () => eventually(() => expect(run.matches).toHaveLength(8000)));
    const slices = run.matches.flatMap(({ data }, index) => (index % 500 === 0 ? data.subscription : []));
    expect(slices.join('')).toBe('adbdcdadbcabcabc');
  });

  test("makes nothing while another shard's log waits for the thread", async () => {
    const run = crowd(2000);
    run.subscribe('all');
    const isAnyLogHeld = vi.fn(() => true);
    const check = async () => {
      await eventually(() => expect(isAnyLogHeld.mock.calls.length).toBeGreaterThan(2));
      expect(run.matches).toEqual([]);
      isAnyLogHeld.mockReturnValue(false);
      await eventually(() => expect(run.matches).toHaveLength(2000));
    };
    await whileRunning(run, new Set(), check, isAnyLogHeld);
  });

  test('calls a broadcast finished only once a checkpoint that has its end is committed', async () => {
    const run = crowd(3);
    run.subscribe('all');
    const [serials, earlier, later] = [run.shard.broadcasting(), {}, {}];
    await whileRunning(run, new Set(), async (_, broadcaster) => {
      await eventually(() => expect(run.shard.isBroadcasting).toBe(false));
      expect(broadcaster.unfinished(earlier)).toEqual(serials);
      broadcaster.noteCapture(later);
      expect(broadcaster.unfinished(earlier)).toEqual(serials);
      expect(broadcaster.unfinished(later)).toEqual([]);
    });
  });

  test('makes nothing for a full topic, or for what the newest config has paused, and goes on when there is room', async () => {
    const run = crowd(2000);
    for (const id of ['full', 'paused', 'free']) run.subscribe(id);
    const { book, number } = run.shard.config;
    const paused = { ...book.entities.subscription.at('plan/paused', number), activation: null };
    book.apply({ number: number + 1, kind: 'subscription', key: 'plan/paused', value: paused });
    const fullTopics = new Set(['plan.full']);
    await whileRunning(run, fullTopics, async (outbox) => {
      await eventually(() => expect(run.subjectsOf('free')).toHaveLength(2000));
      expect(run.matches).toHaveLength(2000);
      fullTopics.clear();
      outbox.changed.notify();
      await eventually(() => expect(run.subjectsOf('full')).toHaveLength(2000));
      expect(run.subjectsOf('paused')).toEqual([]);
    });
  });
});

test('a subject is judged only for the broadcasts of its own fences, and a change takes one pass for all', () => {
  const run = crowd();
  const ids = Array.from({ length: 30 }, (_, index) => `small-${index}`);
  const { book, number } = run.shard.config;
  const city = book.entities.fence.at('plan/city', number);
  run.change('fence', 'plan/yard', () => ({
    ...city,
    id: 'yard',
    serial: 900,
    area: { ...city.area, cells: ['out'] },
  }));
  run.ingest(everyone(3).map((id) => ({ id, timeMs: START + MINUTE, cell: 'out' })));
  run.advanceTo(START + MINUTE + 1);
  for (const id of ids) run.subscribe(id, { params: { fences: ['yard'] } });
  const keep = vi.spyOn(Teller.prototype, 'keep');
  run.ingest([{ id: phone(10), timeMs: START + 2 * MINUTE, cell: 'in' }]);
  run.advanceTo(START + 3 * MINUTE);
  expect(keep).not.toHaveBeenCalled();
  expect(run.stepsBefore('fence', 'plan/yard', (old) => ({ ...old, graceSeconds: 1 }))).toBe(2);
  expect(keep).toHaveBeenCalledTimes(3 * ids.length);
  keep.mockRestore();
  run.sendAll();
  for (const id of ids) expect(run.subjectsOf(id)).toEqual(everyone(3));
});
