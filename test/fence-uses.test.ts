/** A fence has visits only while a subscription uses it. */
import { describe, expect, test } from 'vitest';
import { pastUsesIn } from '../archiver/fence-uses.ts';
import { Versions } from '../archiver/reconcile/versions.ts';
import { standInsFor } from '../archiver/stand-ins.ts';
import { PackReader, PackWriter } from '../matcher/core/events/pack.ts';
import { findUse } from '../matcher/core/rules/fence-uses.ts';
import { RuleBook } from '../matcher/core/rules/rule-book.ts';
import { ShardConfigBuilder } from '../matcher/core/rules/shard-config-builder.ts';
import { Shard } from '../matcher/core/shard.ts';
import { CellTable } from '../shared/cells/cell-table.ts';
import { sourceBody } from '../shared/model/source.ts';
import { ALL_GRANTS } from '../shared/model/subscriber.ts';
import { subscriptionBody } from '../shared/model/subscription.ts';
import { decodeEntry } from '../shared/shard-log/entry.ts';
import { toSubjectKey } from '../shared/subject.ts';
import { putInto } from './support/core.ts';
import { seeded } from './support/seeded.ts';

const START_MS = Date.parse('2026-05-01T10:00:00Z');
const SOURCES = { phones: 1, cars: 2 };
const TABLES = {
  cells: CellTable.from(['gate', 'road'].map((id, index) => [id, index, 0])),
  sets: [],
  lists: new Map(),
  histories: new Map(),
};
const CITY = { kind: 'cells', cells: ['gate', 'road'], bufferMeters: 0 };
const range = (count, name) => Array.from({ length: count }, (_, index) => `${name}${index}`);

/** One shard, which takes the book's changes only when it is told to. */
class Town {
  changes = [];
  matches = [];
  stored = new Map();
  book = new RuleBook();
  builder = new ShardConfigBuilder(this.book);
  offset = 0;

  constructor() {
    for (const [id, serial] of Object.entries(SOURCES)) {
      const body = sourceBody.parse({ topics: [id], subject: 'who', time: 'ts', cell: 'cell' });
      this.change('source', id, { serial, body, startOffsets: [] });
      for (const kind of ['enter', 'dwell', 'exit'])
        this.change('scenario', `${id}-${kind}`, { body: { source: id, kind } });
    }
    for (const id of ['shop', 'bank'])
      this.change('subscriber', id, { secret: id, grants: ALL_GRANTS, quotas: {} });
    this.open(this.book.latestNumber);
  }

  change(kind, key, given) {
    const number = this.book.latestNumber + 1;
    const serial = this.book.entities[kind].at(key, number)?.serial ?? number;
    const change = { number, kind, key, value: given && { serial, ...given } };
    this.changes.push(change);
    this.book.apply(change);
  }

  fence(key, area = CITY) {
    const [subscriber, id] = key.split('/');
    this.change('fence', key, { subscriber, id, area, graceSeconds: 60, silenceSeconds: 7200 });
  }

  subscribe(key, fences, { scenario = 'phones-dwell', limit, ...standing } = {}) {
    const [subscriber, id] = key.split('/');
    const params = scenario.endsWith('dwell') ? { fences, seconds: 1800 } : { fences };
    const body = subscriptionBody.parse({ scenario, params, ...limit });
    const value = { subscriber, id, body, topic: 'out', activation: 1, hasEnded: false, ...standing };
    this.change('subscription', key, value);
  }

  take(number = this.book.latestNumber) {
    this.shard.configure(this.builder.build(number, TABLES, this.shard.config));
  }

  see(minute, subjects, source = 'phones') {
    const pack = new PackWriter({ sourceSerial: SOURCES[source], configNumber: 0 });
    for (const subject of subjects) {
      const event = { subject: toSubjectKey(subject), timeMs: START_MS + minute * 60_000, cell: 'gate' };
      const lane = { topic: source, partition: 0, epoch: 0 };
      pack.add({ ...event, lon: NaN, lat: NaN, fieldsJson: '{}' }, lane, this.offset++);
    }
    this.shard.ingest(new PackReader(decodeEntry(pack.seal()).body));
    this.advance(minute + 1);
  }

  advance(minute) {
    for (const sourceSerial of Object.values(SOURCES))
      this.shard.advance({
        sourceSerial,
        configNumber: 0,
        clockMs: START_MS + minute * 60_000,
        stalledAtMs: null,
      });
  }

  /** Returns how many bytes of subjects it wrote. */
  checkpoint() {
    let bytes = 0;
    this.shard.checkpoint((key, value) => {
      if (key.includes('/block/')) bytes += value?.length ?? 0;
      putInto(this.stored)(key, value);
    });
    return bytes;
  }

  open(number = this.shard.config.number, { looksAhead = false } = {}) {
    const config = this.builder.build(number, TABLES);
    const onMatch = ({ subscriber, subject, timeMs, data }) =>
      this.matches.push(`${(timeMs - START_MS) / 60_000} ${subject} ${subscriber}/${data.subscription}`);
    this.shard = new Shard((looksAhead && this.builder.lookAhead(config)) || config, onMatch, (key) =>
      this.stored.get(key),
    );
  }

  visitsOf(subject, source = 'phones') {
    const { visits } = this.shard.inspect(subject, SOURCES[source], 0);
    return visits.map(({ fence, enteredAtMs }) => `${fence} ${(enteredAtMs - START_MS) / 60_000}`);
  }
}

/** Ann has been in the shop's fence `park` since minute 0, and the clock is at minute 20. */
function townWithAnn() {
  const town = new Town();
  town.fence('shop/park');
  town.subscribe('shop/stay', ['park']);
  town.take();
  town.see(0, ['ann']);
  town.advance(20);
  return town;
}

test('a thousand city-wide fences that nothing uses are never compiled, and leave every subject as it was', () => {
  const [people, town] = [range(3000, 'p'), townWithAnn()];
  town.see(20, people);
  town.checkpoint();
  const unreadable = {
    get kind() {
      throw new Error('an unused fence was compiled');
    },
  };
  for (const key of range(1000, 'bank/city')) town.fence(key, unreadable);
  const steps = town.shard.configureInSteps(
    town.builder.build(town.book.latestNumber, TABLES, town.shard.config),
  );
  expect([[...steps].length, town.checkpoint()]).toEqual([0, 0]);

  town.see(25, ['p7', 'newcomer']);
  expect([town.visitsOf('p7'), town.visitsOf('newcomer')]).toEqual([['park 20'], ['park 25']]);
  town.advance(60);
  expect(town.matches).toHaveLength(people.length + 2);
});

test("twenty city-wide fences come into use in steps, and go again, with no effect on another's matches", () => {
  const [people, fences] = [range(5000, 'p'), range(20, 'city')];
  const [town, plain] = [townWithAnn(), townWithAnn()];
  for (const each of [town, plain]) each.see(20, people);
  for (const id of fences) town.fence(`bank/${id}`);
  town.subscribe('bank/out', fences, { scenario: 'phones-exit' });
  const steps = town.shard.configureInSteps(
    town.builder.build(town.book.latestNumber, TABLES, town.shard.config),
  );
  const hasVisits = (subject) => town.visitsOf(subject).length > 1;
  // The rule book goes on changing between two steps.
  while (!hasVisits('p0') && !steps.next().done)
    town.subscribe('shop/other', ['park'], { scenario: 'phones-enter' });
  expect(town.shard.inspect('p0', SOURCES.phones, 0).visits).toHaveLength(21);
  expect([...steps].length).toBeGreaterThan(3);
  town.checkpoint();
  town.open();
  for (const subject of ['p0', 'p4999'])
    expect(town.visitsOf(subject)).toEqual(['park 20', ...fences.map((id) => `${id} 21`)]);

  town.change('subscription', 'bank/out', null);
  town.take();
  expect(people.filter(hasVisits)).toEqual([]);
  expect(town.checkpoint()).toBe(plain.checkpoint());
  for (const each of [town, plain]) each.advance(600);
  expect(town.matches.toSorted()).toEqual(plain.matches.toSorted());
  expect(town.matches).toHaveLength(people.length + 1);
});

test('a fence has visits only on the source that it is used on', () => {
  const town = townWithAnn();
  town.see(20, ['ann'], 'cars');
  expect([town.visitsOf('ann'), town.visitsOf('ann', 'cars')]).toEqual([['park 0'], []]);
  town.subscribe('shop/parked', ['park'], { scenario: 'cars-dwell' });
  town.take();
  expect([town.visitsOf('ann'), town.visitsOf('ann', 'cars')]).toEqual([['park 0'], ['park 21']]);
});

test.each([
  ["its owner's pause", { activation: null }, 30],
  ["an admin's pause", { activation: null, pausedByAdmin: true }, 50],
  ['its end', { activation: null, hasEnded: true }, 50],
])('after %s, a dwell falls due as its visit says, under one marker or two', (_, standing, minute) => {
  for (const takesEach of [true, false]) {
    const town = townWithAnn();
    town.subscribe('shop/stay', ['park'], standing);
    if (takesEach) town.take();
    town.subscribe('shop/stay', ['park'], { activation: 2 });
    town.take();
    town.advance(60);
    expect(town.matches).toEqual([`${minute} ann shop/stay`]);
  }
});

test('a subscription takes over the visits of one that is deleted after it is made, and not before', () => {
  const replaced = (steps) => {
    const town = townWithAnn();
    const take = {
      make: () => town.subscribe('shop/new', ['park']),
      drop: () => town.change('subscription', 'shop/stay', null),
    };
    for (const step of steps) take[step]();
    town.take();
    town.advance(60);
    return town.matches;
  };
  expect([replaced(['make', 'drop']), replaced(['drop', 'make'])]).toEqual([
    ['30 ann shop/new'],
    ['50 ann shop/new'],
  ]);
});

describe('a shard that is behind', () => {
  const CUTS = {
    'deleted the subscriber': (town) => {
      town.change('subscription', 'bank/all', null);
      town.change('subscriber', 'bank', null);
    },
    'paused the subscription': (town) =>
      town.subscribe('bank/all', ['city'], { activation: null, pausedByAdmin: true }),
  };
  const withBank = () => {
    const town = townWithAnn();
    town.fence('bank/city');
    town.subscribe('bank/all', ['city']);
    return town;
  };

  test.each(Object.keys(CUTS))('builds no visits after a restart, once an admin has %s', (cut) => {
    const town = withBank();
    const { latestNumber } = town.book;
    town.checkpoint();
    CUTS[cut](town);
    town.open(undefined, { looksAhead: true });
    town.take(latestNumber);
    town.see(21, ['bob']);
    expect([town.visitsOf('ann'), town.visitsOf('bob')]).toEqual([['park 0'], ['park 21']]);
    town.advance(60);
    expect(town.matches).toEqual(['30 ann shop/stay', '51 bob shop/stay']);
  });

  test.each(Object.keys(CUTS))('drops the visits that it has, once an admin has %s', (cut) => {
    const town = withBank();
    town.take();
    expect(town.builder.lookAhead(town.shard.config)).toBeUndefined();
    CUTS[cut](town);
    expect(town.visitsOf('ann')).toEqual(['park 0', 'city 20']);
    town.shard.configure(town.builder.lookAhead(town.shard.config));
    expect([town.visitsOf('ann'), town.builder.lookAhead(town.shard.config)]).toEqual([
      ['park 0'],
      undefined,
    ]);
  });

  test('keeps those that a deleted subscription, or one that goes on, is still owed', () => {
    for (const isDeleted of [true, false]) {
      const town = withBank();
      town.subscribe('bank/other', ['city']);
      town.take();
      if (isDeleted) town.change('subscription', 'bank/other', null);
      CUTS['paused the subscription'](town);
      town.checkpoint();
      town.open(undefined, { looksAhead: true });
      expect(town.visitsOf('ann')).toEqual(['park 0', 'city 20']);
    }
  });

  test.each([
    [{ oncePerSubject: true }, false],
    [{ cooldownSeconds: 86_400 }, false],
    [{ cooldownSeconds: 86_400 }, true],
  ])('starts the cooldowns of %j that are due before a pause (pause edits it: %s)', (limit, isEdited) => {
    const town = withBank();
    const enter = { scenario: 'phones-enter', limit };
    town.subscribe('bank/all', ['city'], enter);
    town.take();
    town.checkpoint();
    const { number } = town.shard.config;
    if (isEdited) town.subscribe('bank/all', ['city'], { scenario: 'phones-enter' });
    town.subscribe('bank/all', ['city'], { ...(!isEdited && enter), activation: null, pausedByAdmin: true });
    town.subscribe('bank/all', ['city'], { ...enter, activation: 2 });
    town.open(number, { looksAhead: true });
    const subscription = town.book.entities.subscription.at('bank/all', number);
    town.shard.stop(subscription, 'paused');
    // A backfill delivers this entry, so the next one must not match.
    town.see(21, ['bob']);
    town.take();
    town.shard.stops.end(subscription.serial);
    town.see(300, ['bob', 'cat']);
    expect(town.matches.filter((match) => match.endsWith('bank/all'))).toEqual(['300 cat bank/all']);
  });

  test('does not find a dropped visit again in its checkpoint, when the fence is next in use', () => {
    const town = withBank();
    town.take();
    town.checkpoint();
    CUTS['paused the subscription'](town);
    town.open(undefined, { looksAhead: true });
    town.fence('bank/city', { ...CITY, cells: ['road'] });
    town.subscribe('bank/all', ['city']);
    town.take();
    town.checkpoint();
    town.open();
    expect(town.visitsOf('ann')).toEqual(['park 0']);
  });
});

describe('the archiver', () => {
  const usedIn = (book, number) =>
    [...book.fenceUses.all()]
      .flatMap(([source, byFence]) =>
        [...byFence].map(([key, uses]) => [source, key, findUse(uses, number, 0)?.from]),
      )
      .filter(([, , from]) => from !== undefined)
      .sort();

  test.each([1, 2, 3, 4, 5])(
    'finds the uses that the core does, and its stand-ins give the core the same (seed %d)',
    (seed) => {
      const [{ pick, some, chance }, town] = [seeded(seed), new Town()];
      for (const id of ['a', 'b', 'c']) town.fence(`shop/${id}`);
      for (let count = 0; count < 100; count++) {
        const [key, scenario] = pick([
          ['shop/1', 'phones-enter'],
          ['shop/2', 'phones-exit'],
          ['shop/3', 'cars-exit'],
        ]);
        const standing = pick([
          {},
          { activation: null },
          { activation: null, hasEnded: true },
          { activation: null, pausedByAdmin: true },
        ]);
        if (chance(0.2)) town.change('subscription', key, null);
        else if (chance(0.1))
          town.change('scenario', scenario, { body: { source: pick(['phones', 'cars']), kind: 'exit' } });
        else town.subscribe(key, some(['a', 'b', 'c'], 0.6).concat('d'), { scenario, ...standing });
      }
      town.fence('shop/d');
      const ofOne = town.changes.filter(({ kind, key }) => kind !== 'subscription' || key === 'shop/1');
      const book = new RuleBook();
      for (const change of [...standInsFor(ofOne, town.changes), ...ofOne].sort(
        (a, b) => a.number - b.number,
      ))
        book.apply(change);
      expect(
        town.changes.filter(({ number }) => usedIn(town.book, number).length > 0).length,
      ).toBeGreaterThan(20);
      for (const { number } of town.changes) expect(usedIn(book, number)).toEqual(usedIn(town.book, number));
    },
  );

  test('takes a fence that a subscription of 0.1.0 used to have had visits from the first', () => {
    const town = new Town();
    town.subscribe('shop/old', ['a'], { hasEnded: undefined });
    town.subscribe('shop/new', ['b']);
    expect([...pastUsesIn(new Versions(town.changes)).get('phones')]).toEqual([
      ['shop/a', [{ from: 0, until: Infinity }]],
      ['shop/b', [{ from: town.book.latestNumber, until: Infinity }]],
    ]);
  });
});
