import { describe, expect, test } from 'vitest';
import { scenarioBody } from '../shared/model/scenario.ts';
import { subscriptionBody } from '../shared/model/subscription.ts';
import { runCore, SOURCE } from './support/core.ts';

const DAY = '2026-05-01';
const iso = (time) => (time.includes('T') ? time : `${DAY}T${time}:00.000Z`);
const ms = (time) => Date.parse(iso(time));

const event = (time, cell, fields = {}, subject = 'ann') => ({
  type: 'event',
  event: { subject, timeMs: ms(time), lane: 0, cell, fields },
});
const clock = (time) => ({ type: 'clock', clockMs: ms(time) });
const stall = (time, wallTime) => ({ type: 'stall', clockMs: ms(time), wallMs: ms(wallTime) });
const remove = (type, id) => ({ type, id, body: null });
const fence = (cells, settings = {}) => ({
  type: 'fence',
  id: 'park',
  body: { cells, graceSeconds: 120, silenceSeconds: 7200, ...settings },
});
const scenario = (id, settings = {}) => ({
  type: 'scenario',
  id,
  body: scenarioBody.parse({ source: SOURCE, kind: id, ...settings }),
});
const subscribe = (id, to, params = {}, settings = {}) => ({
  type: 'subscription',
  id,
  body: subscriptionBody.parse({ scenario: to, params, ...settings }),
});

const PARK = { fences: ['park'] };
const HALF_HOUR = { ...PARK, seconds: 1800 };
const CITY = [
  { type: 'cells', table: { gate: [0, 0], pond: [1, 0], road: [2, 0] } },
  ...['enter', 'dwell', 'exit', 'event'].map((kind) => scenario(kind)),
];
const WATCH_PARK = [
  subscribe('in', 'enter', PARK),
  subscribe('stay', 'dwell', HALF_HOUR),
  subscribe('out', 'exit', PARK),
];
const WATCHED_PARK = [fence(['gate', 'pond']), ...WATCH_PARK];

const withOffset = (step, offset) => (step.event ? { ...step, event: { ...step.event, offset } } : step);
const run = (steps, options?) => runCore({ steps: [...CITY, ...steps].map(withOffset) }, options);
const brief = ({ matches }) =>
  matches.map(({ time, subject, data }) => `${time.slice(11, 16)} ${subject} ${data.subscription}`);

describe('visits', () => {
  test('a phone that hops between two towers makes one visit, and its dwell runs on', () => {
    const hops = Array.from({ length: 59 }, (_, minute) =>
      event(`01:${String(minute).padStart(2, '0')}`, minute % 2 ? 'road' : 'gate'),
    );
    expect(brief(run([...WATCHED_PARK, ...hops, clock('02:00')]))).toEqual([
      '01:00 ann in',
      '01:30 ann stay',
    ]);
  });

  test.each([0.1, 0.7, 16_777_217, -16_777_219, 5e-60])(
    'a tag of %d is at both ends of a range, and no neighbour is',
    (level) => {
      const table = {
        ann: { level },
        bob: { level: level * (1 + 1e-12) },
        cat: { level: level * (1 - 1e-12) },
      };
      const filter = { tags: { level: [{ numeric: ['=', level] }] } };
      const events = Object.keys(table).map((subject) => event('01:00', 'gate', {}, subject));
      const steps = [{ type: 'tags', table }, fence(['gate']), subscribe('in', 'enter', PARK, { filter })];
      expect(brief(run([...steps, ...events, clock('01:01')]))).toEqual(['01:00 ann in']);
    },
  );

  test('dwell fires for a phone that has gone quiet, also across a restart', () => {
    const steps = [...WATCHED_PARK, event('01:00', 'gate', { rat: '5G' }), clock('01:10'), clock('01:31')];
    expect(run(steps, { restoreEvery: 1 }).matches.slice(1)).toMatchObject([
      {
        time: '2026-05-01T01:30:00.000Z',
        data: { visit: { enteredAt: iso('01:00'), lastSeenAt: iso('01:00') }, event: { rat: '5G' } },
      },
    ]);
  });

  test('a phone that dies inside and comes back elsewhere has an exit, with its reason', () => {
    const exitAfter = (back) =>
      run([...WATCHED_PARK, event('01:00', 'gate'), event(back, 'road'), clock('09:00')]).matches.slice(2);
    const visit = { enteredAt: iso('01:00'), lastSeenAt: iso('01:00') };
    expect(exitAfter('08:00').map(({ time, data }) => [time, data.visit])).toEqual([
      [iso('03:00'), { ...visit, reason: 'silence' }],
    ]);
    expect(exitAfter('02:00').map(({ time, data }) => [time, data.visit])).toEqual([
      [iso('02:02'), { ...visit, reason: 'left', leftAt: iso('02:00') }],
    ]);
  });

  test('a new fence announces those parked in it only with includePresent', () => {
    const steps = [
      event('01:00', 'gate'),
      clock('01:10'),
      ...WATCHED_PARK,
      subscribe('present', 'enter', PARK, { includePresent: true }),
    ];
    const result = run([...steps, clock('04:00')]);
    expect(brief(result)).toEqual(['01:10 ann present', '01:40 ann stay', '03:00 ann out']);
    expect(result.matches[0].data.visit).toEqual({
      enteredAt: iso('01:10'),
      lastSeenAt: iso('01:00'),
      alreadyInside: true,
    });
  });

  test('every visit still ends when its fence is resized', () => {
    const people = [
      event('01:00', 'gate'),
      event('01:00', 'pond', {}, 'bob'),
      event('01:05', 'road', {}, 'cy'),
    ];
    expect(
      brief(run([...WATCHED_PARK, ...people, clock('01:10'), fence(['pond', 'road']), clock('04:00')])),
    ).toEqual([
      ...['01:00 ann in', '01:00 bob in', '01:12 ann out', '01:30 bob stay'],
      ...['01:40 cy stay', '03:00 bob out', '03:05 cy out'],
    ]);
  });

  test('a restart repeats no enter, and a log that is read again gives the same ids', () => {
    const steps = [
      ...WATCHED_PARK,
      event('01:00', 'gate'),
      clock('01:01'),
      event('01:02', 'pond'),
      clock('01:31'),
    ];
    const restarted = run(steps, { restoreEvery: 1 });
    expect(brief(restarted)).toEqual(['01:00 ann in', '01:30 ann stay']);
    expect(restarted.matches).toEqual(run(steps).matches);
  });

  test('buffered old positions are put in order, and once they are stale they move nobody', () => {
    const steps = [
      event('01:10', 'gate'),
      event('00:50', 'road'),
      clock('01:20'),
      event('01:05', 'road'),
      clock('01:41'),
    ];
    const result = run([...WATCHED_PARK, ...steps]);
    expect(brief(result)).toEqual(['01:10 ann in', '01:40 ann stay']);
    expect(result.shards[0].sourceStatuses()).toMatchObject([{ events: 3, late: 1, stale: 1 }]);
  });
});

describe('rules', () => {
  test('null is not missing', () => {
    const filters = { null: [null], missing: [{ exists: false }] };
    const rules = Object.entries(filters).map(([id, rat]) =>
      subscribe(id, 'event', {}, { filter: { event: { rat } } }),
    );
    const events = [
      event('01:00', 'gate', { rat: null }),
      event('01:01', 'gate'),
      event('01:02', 'gate', { rat: '' }),
    ];
    expect(brief(run([...rules, ...events, clock('02:00')]))).toEqual([
      '01:00 ann null',
      '01:01 ann missing',
    ]);
  });

  test('a deleted rule stops matching, and its twin goes on', () => {
    const twins = ['one', 'two'].map((id) =>
      subscribe(id, 'dwell', HALF_HOUR, { filter: { event: { rat: ['5G'] } } }),
    );
    const steps = [
      fence(['gate']),
      ...twins,
      event('01:00', 'gate', { rat: '5G' }),
      clock('01:10'),
      remove('subscription', 'one'),
      clock('02:00'),
    ];
    expect(brief(run(steps))).toEqual(['01:30 ann two']);
    expect(brief(run(steps, { forgets: true }))).toEqual(['01:30 ann two']);
  });

  test("a scenario's id can be used again for another kind", () => {
    const steps = [
      scenario('x', { kind: 'threshold', field: 'level', direction: 'below' }),
      subscribe('old', 'x', { value: -5 }),
      remove('subscription', 'old'),
      scenario('x', { kind: 'event' }),
      subscribe('new', 'x'),
    ];
    expect(brief(run([...steps, event('01:00', 'gate'), clock('02:00')]))).toEqual(['01:00 ann new']);
  });

  /** How many members all the collections that can be reached from `root` have. */
  function sizeOf(root) {
    const seen = new Set([root]);
    let size = 0;
    for (const node of seen) {
      const members = node instanceof Map || node instanceof Set ? [...node] : Object.values(node);
      size += members.length;
      for (const member of members) if (typeof member === 'object' && member !== null) seen.add(member);
    }
    return size;
  }

  test('the book stays flat while rules come and go', () => {
    const churn = (count) =>
      Array.from({ length: count }, (_, n) => {
        const filter = {
          event: { rat: [`value-${n}`, { prefix: `p${n}` }] },
          tags: { [`tag-${n}`]: [{ numeric: ['>', n] }] },
        };
        return [
          subscribe(`own-${n}`, 'dwell', { ...PARK, seconds: n + 1 }, { filter, includePresent: true }),
          subscribe(`shared-${n}`, 'dwell', HALF_HOUR, { filter }),
          remove('subscription', `own-${n}`),
          remove('subscription', `shared-${n}`),
        ];
      }).flat();
    const bookSize = (count, forgets) => sizeOf(run([...WATCHED_PARK, ...churn(count)], { forgets }).book);
    expect(bookSize(500, true)).toBeLessThanOrEqual(bookSize(100, true));
    expect(bookSize(100, false)).toBeGreaterThan(10 * bookSize(100, true));
  });
});

describe('includePresent', () => {
  const LOW = scenario('threshold', { field: 'level', direction: 'below' });
  const present = (settings = {}) => [
    subscribe('in', 'enter', PARK, { includePresent: true, ...settings }),
    subscribe('stay', 'dwell', HALF_HOUR, { includePresent: true, ...settings }),
    subscribe('low', 'threshold', { value: 10 }, { includePresent: true, ...settings }),
  ];
  /** It keeps the fence in use, so that visits have their true beginning. */
  const KEEPER = { ...subscribe('keeper', 'exit', PARK), paused: true };
  const EARLIER = [
    fence(['gate']),
    KEEPER,
    LOW,
    event('01:00', 'gate', { level: 5 }),
    event('01:40', 'gate', { level: 10 }, 'bob'),
    clock('01:45'),
  ];

  test('tells of open visits, past dwells and crossed thresholds at activation', () => {
    expect(brief(run([...EARLIER, ...present(), clock('02:30')]))).toEqual([
      ...['01:45 ann in', '01:45 bob in', '01:45 ann stay', '01:45 ann low', '02:10 bob stay'],
    ]);
  });

  test('tells of those inside a fence that nothing used, whose dwell counts from then', () => {
    const steps = [...EARLIER.filter((step) => step !== KEEPER), ...present(), clock('02:30')];
    expect(brief(run(steps))).toEqual([
      ...['01:45 ann in', '01:45 bob in', '01:45 ann low', '02:15 ann stay', '02:15 bob stay'],
    ]);
  });

  test('is needed to hear of them', () => {
    expect(brief(run([...EARLIER, ...present({ includePresent: false }), clock('02:30')]))).toEqual([
      '02:10 bob stay',
    ]);
  });

  test('waits for startsAt, and tells how things are then', () => {
    const steps = [
      ...EARLIER,
      ...present({ startsAt: iso('02:20') }),
      event('02:00', 'road', { level: 50 }),
      clock('02:30'),
    ];
    expect(brief(run(steps))).toEqual(['02:20 bob in', '02:20 bob stay']);
  });

  test('gives an enter before an exit that falls on startsAt', () => {
    const bounds = { startsAt: iso('03:00') };
    const rules = [subscribe('out', 'exit', PARK, bounds), present(bounds)[0]];
    expect(brief(run([fence(['gate']), ...rules, event('01:00', 'gate'), clock('04:00')]))).toEqual([
      '03:00 ann in',
      '03:00 ann out',
    ]);
  });

  test('fires on a stalled source at activation', () => {
    expect(brief(run([...EARLIER, stall('01:45', '01:46'), present()[0]]))).toEqual([
      '01:45 ann in',
      '01:45 bob in',
    ]);
  });

  test('fires on a stalled source when the wall clock passes startsAt, and not again when the feed returns', () => {
    const waiting = [
      ...EARLIER,
      ...present({ startsAt: iso('02:20') }),
      stall('01:45', '01:46'),
      stall('01:45', '02:19'),
    ];
    const passed = [...waiting, stall('01:45', '02:21'), stall('01:45', '02:22')];
    const returned = [...passed, event('02:15', 'gate', {}, 'cy'), clock('02:30')];
    const first = ['02:20 ann low', '02:20 ann in', '02:20 ann stay', '02:20 bob in'];
    expect(brief(run(waiting))).toEqual([]);
    expect(brief(run(passed))).toEqual(first);
    expect(brief(run(returned, { restoreEvery: 1 }))).toEqual([...first, '02:20 bob stay', '02:20 cy in']);
  });

  test('tells each subscription of a reading once, though they start in different stalls', () => {
    const low = (id, startsAt) =>
      subscribe(id, 'threshold', { value: 10 }, { includePresent: true, startsAt: iso(startsAt) });
    const steps = [
      ...[...EARLIER, low('first', '02:20'), low('second', '02:40'), stall('01:45', '02:21')],
      ...[event('01:50', 'gate', { level: 4 }), clock('02:00'), stall('02:00', '02:41')],
      ...[event('02:10', 'gate', { level: 3 }), event('02:10', 'gate', { level: 9 }, 'bob'), clock('03:00')],
    ];
    for (const options of [{}, { restoreEvery: 1 }])
      expect(brief(run(steps, options))).toEqual([
        '02:20 ann first',
        '02:40 ann second',
        '02:20 bob first',
        '02:40 bob second',
      ]);
  });

  test('fires on a stalled source for a startsAt that passed long before the stall', () => {
    const steps = [...EARLIER, stall('01:45', '09:00'), present({ startsAt: iso('02:20') })[0]];
    expect(brief(run(steps))).toEqual(['02:20 ann in', '02:20 bob in']);
  });

  test('does not tell again of a threshold that a returning feed shows to be still crossed', () => {
    const stalled = [
      ...EARLIER,
      present({ startsAt: iso('02:20') })[2],
      stall('01:45', '01:46'),
      stall('01:45', '02:21'),
    ];
    const backlog = [event('02:00', 'gate', { level: 4 }), event('02:00', 'gate', { level: 9 }, 'bob')];
    for (const restoreEvery of [1, 1000]) {
      expect(brief(run([...stalled, ...backlog, clock('02:30')], { restoreEvery }))).toEqual([
        '02:20 ann low',
        '02:20 bob low',
      ]);
    }
  });

  test('tells once of those found inside a fence that is drawn, or widened, during a stall', () => {
    const people = [event('01:00', 'gate'), event('01:00', 'pond', {}, 'bob'), stall('01:45', '01:46')];
    const told = [fence(['gate']), present({ startsAt: iso('02:20') })[0], stall('01:45', '02:21')];
    for (const restoreEvery of [1, 1000]) {
      expect(
        brief(run([...people, ...told, fence(['gate', 'pond']), clock('02:30')], { restoreEvery })),
      ).toEqual(['02:20 ann in', '02:20 bob in']);
    }
  });

  test('tells of a dwell that had passed before a late event started the grace, whoever else watched it', () => {
    const steps = [event('01:00', 'gate'), clock('01:31'), event('01:29', 'road'), present()[1]];
    const park = fence(['gate'], { graceSeconds: 600 });
    expect(brief(run([park, KEEPER, ...steps]))).toEqual(['01:31 ann stay']);
    expect(brief(run([park, subscribe('other', 'dwell', HALF_HOUR), ...steps]))).toEqual([
      '01:30 ann other',
      '01:31 ann stay',
    ]);
  });

  test('tells once of a dwell that falls due just as a resize starts the grace', () => {
    const steps = [
      fence(['gate']),
      KEEPER,
      event('01:00', 'gate'),
      clock('01:30'),
      fence(['pond']),
      clock('01:31'),
      present()[1],
      event('01:31', 'pond'),
      clock('01:40'),
    ];
    expect(brief(run(steps))).toEqual(['01:31 ann stay']);
  });

  test.each([1, Infinity])(
    'tells of a dwell whose silence ends just as its fence moves away, restoring every %d',
    (restoreEvery) => {
      const short = { silenceSeconds: 3600 };
      const steps = [
        fence(['gate'], short),
        KEEPER,
        event('01:00', 'gate'),
        clock('02:00'),
        fence(['pond'], short),
        present()[1],
        clock('02:01'),
      ];
      expect(brief(run(steps, { restoreEvery }))).toEqual(['02:00 ann stay']);
    },
  );

  test('gives each announcement its own id, even while the clock stands', () => {
    const [on, off] = [true, false].map((includePresent) => present({ includePresent })[2]);
    const { matches } = run([...EARLIER, on, off, on]);
    expect(new Set(matches.map(({ id }) => id)).size).toBe(2);
  });
});

describe('idle subjects', () => {
  const JULY = '2026-07-01T00:00:00.000Z';
  const crowd = Array.from({ length: 600 }, (_, n) => event('01:00', 'gate', { rat: '4G' }, `139${n}`));
  const blocksOf = ({ checkpoint }) => [...checkpoint()[0].keys()].filter((key) => key.includes('/block/'));

  test('leave the checkpoint after 45 days', () => {
    const steps = [...WATCHED_PARK, ...crowd];
    expect(blocksOf(run([...steps, clock('2026-06-14T00:00:00.000Z')]))).toHaveLength(1);
    expect(
      blocksOf(
        run([...steps, clock('09:00'), clock(JULY)], { restoreEvery: CITY.length + steps.length + 1 }),
      ),
    ).toEqual([]);
  });

  test('are kept while a match depends on them', () => {
    const rules = [
      scenario('change', { field: 'rat' }),
      subscribe('changed', 'change'),
      subscribe('once', 'event', {}, { oncePerSubject: true }),
    ];
    const before = [event('01:00', 'gate', { rat: '4G' }), event('01:00', 'gate', {}, 'bob'), clock(JULY)];
    const after = ['ann', 'bob'].map((subject) =>
      event('2026-07-01T05:00:00.000Z', 'gate', { rat: '5G' }, subject),
    );
    expect(brief(run([...rules, ...before, ...after, clock('2026-07-02T00:00:00.000Z')]))).toEqual([
      '01:00 ann once',
      '01:00 bob once',
      '05:00 ann changed',
    ]);
  });

  test('leave nothing to whoever comes next, and are new if an old event of theirs still comes', () => {
    const rules = [fence(['gate']), WATCH_PARK[0]];
    const later = [event('00:30', 'gate'), event('2026-07-01T05:00:00.000Z', 'gate', {}, 'bob')];
    const steps = [
      ...rules,
      event('01:00', 'gate'),
      clock(JULY),
      ...later,
      clock('2026-07-02T00:00:00.000Z'),
    ];
    expect(brief(run(steps))).toEqual(['01:00 ann in', '00:30 ann in', '05:00 bob in']);
    expect(brief(run(steps, { restoreEvery: 1 }))).toEqual(['01:00 ann in', '00:30 ann in', '05:00 bob in']);
  });
});

test('one advance of the clock stops once it has made enough matches, of events or of timers', () => {
  const crowd = Array.from({ length: 10 }, (_, index) =>
    event(`01:0${index}`, 'gate', {}, `person-${index}`),
  );
  const { matches, stops } = run([...WATCHED_PARK, ...crowd, clock('02:00')], { maxMatches: 2 });
  expect(matches).toHaveLength(20);
  expect(stops).toBeGreaterThanOrEqual(6);
});
