/** Phones that wander along a row of cells, and a plan with every kind of scenario over them. */
import { seeded } from '../support/seeded.ts';

const CELL_COUNT = 40;
const MEAN_GAP_MS = 200_000;
/** Shortly before midnight, so that daily totals start again on the way. */
const START_MS = Date.parse('2024-03-01T23:50:00Z');

export const phoneOf = (index) => String(13_800_000_000 + index);
const table = (header, count, row) => [header, ...Array.from({ length: count }, (_, i) => row(i))].join('\n');
const cellsFrom = (first, count) => Array.from({ length: count }, (_, i) => `c${first + i}`);

export const CELLS = table('cell,lon,lat', CELL_COUNT, (i) => `c${i},${(12_000 + i) / 100},30`);

/** Editions differ only in the tag that says which it is, so a new one may come into force at any moment. */
export const tagsOf = (subjectCount, edition = 0) =>
  table(
    'phone,age,allowance,edition',
    subjectCount,
    (i) => `${phoneOf(i)},${18 + (i % 60)},${100 + (i % 7) * 150},${edition}`,
  );

export const sourceOn = (topic) => ({
  topics: [topic],
  subject: 'phone',
  time: 'ts',
  timeFormat: 'epoch-ms',
  cell: 'cell',
  fields: { n: 'number', amount: 'number', rat: 'string' },
  latenessSeconds: 1,
  startFrom: 'earliest',
});

/** Its source, topic and scenarios are named after `id`, so that several can share a cluster. */
function planOf(id) {
  const kinds = {
    enter: {},
    dwell: {},
    exit: {},
    event: {},
    change: { field: 'rat' },
    threshold: { field: 'amount', direction: 'above' },
    total: { field: 'amount', period: 'day' },
    absence: {},
  };
  const on = (kind, body) => ({ scenario: `${id}-${kind}`, ...body });
  const young = { tags: { age: [{ numeric: ['<', 35] }] } };
  return {
    sources: { [id]: sourceOn(id) },
    scenarios: Object.fromEntries(
      Object.entries(kinds).map(([kind, settings]) => [`${id}-${kind}`, { source: id, kind, ...settings }]),
    ),
    fences: {
      park: { cells: cellsFrom(5, 4), graceSeconds: 120, silenceSeconds: 600 },
      mall: { circle: { lon: 120.09, lat: 30, radiusMeters: 1500 }, graceSeconds: 30, silenceSeconds: 900 },
    },
    subscriptions: {
      probe: on('event', { filter: { event: { amount: [{ numeric: ['<', 4] }] } }, tags: ['edition'] }),
      enters: on('enter', { params: { fences: ['park', 'mall'] } }),
      'young-enters': on('enter', { params: { fences: ['park'] }, filter: young, cooldownSeconds: 1800 }),
      dwells: on('dwell', { params: { fences: ['park', 'mall'], seconds: 300 }, tags: ['age'] }),
      exits: on('exit', { params: { fences: ['park'] } }),
      changes: on('change', { cooldownSeconds: 600 }),
      'first-spike': on('threshold', { params: { value: 97 }, oncePerSubject: true }),
      allowances: on('total', { params: { value: { tag: 'allowance', times: 0.8 } }, tags: ['allowance'] }),
      silences: on('absence', { params: { seconds: 700 }, filter: young }),
    },
  };
}

/** Returns a function that makes the next event. Each is later than the last, and `n` counts them. */
function wanderers(seed, subjectCount) {
  const random = seeded(seed);
  const cells = Uint8Array.from({ length: subjectCount }, () => random.below(CELL_COUNT));
  const isOn5g = new Uint8Array(subjectCount);
  const stepMs = Math.ceil(MEAN_GAP_MS / subjectCount);
  return (n) => {
    const subject = random.below(subjectCount);
    cells[subject] = (cells[subject] + CELL_COUNT + random.pick([-2, -1, 0, 0, 1, 2])) % CELL_COUNT;
    if (random.below(40) === 0) isOn5g[subject] ^= 1;
    return {
      n,
      phone: phoneOf(subject),
      ts: START_MS + n * stepMs,
      cell: `c${cells[subject]}`,
      amount: random.below(100),
      rat: isOn5g[subject] ? '5G' : '4G',
    };
  };
}

export function oneSource({ id, seed, subjectCount }) {
  return { plan: planOf(id), shares: { [id]: 1 }, eventAt: wanderers(seed, subjectCount) };
}

/**
 * Adds a source of usage and a small one of calls, each with a lateness of its own. They read each other's live tags,
 * in every place where a tag can stand. One subscription is another subscriber's, whose quota soon runs out.
 */
export function threeSources(options) {
  const { id } = options;
  const { plan, eventAt } = oneSource(options);
  const [usage, calls] = [`${id}-usage`, `${id}-calls`];
  const odd = Array.from({ length: 50 }, (_, half) => 2 * half + 1);
  const on5g = { tags: { lastRat: ['5G'] } };
  // A subscription that waits for another source keeps the order of its own matches only.
  const withOwnChannels = (subscriptions) =>
    Object.fromEntries(Object.entries(subscriptions).map(([key, body]) => [key, { ...body, channel: key }]));
  const additions = {
    sources: {
      [usage]: { ...sourceOn(usage), latenessSeconds: 5 },
      [calls]: { ...sourceOn(calls), latenessSeconds: 0 },
    },
    liveTags: {
      lastRat: { source: id, kind: 'last', field: 'rat' },
      moves: { source: id, kind: 'count', days: 1 },
      usedMb: { source: usage, kind: 'sum', field: 'amount', days: 2 },
      sessions: { source: usage, kind: 'count', days: 1 },
      leastMb: { source: usage, kind: 'min', field: 'amount', days: 1 },
      longestCall: { source: calls, kind: 'max', field: 'amount', days: 30 },
    },
    audiences: { 'odd-sessions': { filter: { sessions: odd } } },
    scenarios: {
      [usage]: { source: usage, kind: 'event' },
      [calls]: { source: calls, kind: 'event' },
    },
    subscriptions: withOwnChannels({
      'calls-with-usage': { scenario: calls, filter: { tags: { moves: odd } }, tags: ['usedMb', 'leastMb'] },
      'usage-on-5g': { scenario: usage, filter: on5g, tags: ['longestCall'], cooldownSeconds: 3600 },
      'odd-dwells': {
        scenario: `${id}-dwell`,
        params: { fences: ['park'], seconds: 200 },
        audience: 'odd-sessions',
        tags: ['usedMb'],
      },
      rationed: { scenario: calls, filter: on5g, tags: ['sessions'] },
    }),
  };
  for (const [kind, items] of Object.entries(additions)) plan[kind] = { ...plan[kind], ...items };
  return {
    plan,
    eventAt,
    shares: { [id]: 0.7, [usage]: 0.27, [calls]: 0.03 },
    rationed: { subscription: 'rationed', matchesPerDay: 10 },
  };
}
