/** The benchmark's seeded world: a grid of cells, fences over it, tagged subjects, their rules and their events. */
import { mix32 } from '../../../shared/subject.ts';
import { seeded } from '../../support/seeded.ts';

const FULL_SIZE = {
  seed: 1,
  subjects: 1_000_000,
  cells: 20_000,
  fences: 2000,
  subscribers: 50,
  subscriptions: 5000,
  events: 20_000_000,
  partitions: 8,
  /** How long a subject waits between events, on average. */
  meanGapSeconds: 720,
};

/** A smaller or larger world, in which each subject behaves the same. */
export function scaled(scale, size = FULL_SIZE) {
  const counts = ['subjects', 'cells', 'fences', 'subscribers', 'subscriptions', 'events'];
  const entries = counts.map((name) => [name, Math.max(2, Math.round(size[name] * scale))]);
  return { ...size, ...Object.fromEntries(entries) };
}

const FENCES_OVER_EACH_CELL = 3;
const CELL_CHANGE_SHARE = 0.3;
const MAX_DISORDER_MS = 2000;
export const START_MS = Date.UTC(2026, 4, 1);
const GRID = { west: 120, south: 30, stepDegrees: 0.005 };
export const RATS = ['4G', '4G', '4G', '5G', '5G', '5G', '5G', '3G'];
export const TYPES = ['update', 'service', 'paging', 'attach'];
/** Filters that pass this share, on one subscription-fence pair for each fence, give 1.5 matches per 100 events. */
const PASS_RATE_AT_ONE_PAIR_A_FENCE = 0.035;

/** Half are numbers from 0 to 99, and half text with 4 to 40 values. */
const TAGS = Array.from({ length: 20 }, (_, index) =>
  index % 2 === 0 ? { name: `score${index}`, values: 100 } : { name: `group${index}`, values: 2 + 2 * index },
);

export const subjectId = (index) => String(13_000_000_000 + index * 7);
export const cellId = (index) => `${22_000 + (index >> 6)}-${180_000 + index}`;
const gridWidth = (size) => Math.ceil(Math.sqrt(size.cells));

export const source = (topic) => ({
  topics: [topic],
  subject: 'msisdn',
  time: 'ts',
  timeFormat: 'epoch-ms',
  cell: 'cell',
  fields: { rat: 'string', type: 'string' },
  startFrom: 'earliest',
});

/** Its lon and lat, as text. */
export function cellPosition(size, cell) {
  const width = gridWidth(size);
  const degrees = (origin, steps) => (origin + steps * GRID.stepDegrees).toFixed(4);
  return [degrees(GRID.west, cell % width), degrees(GRID.south, Math.floor(cell / width))];
}

export function cellsCsv(size) {
  const rows = Array.from({ length: size.cells }, (_, cell) => `${cellId(cell)},${cellPosition(size, cell)}`);
  return `cell,lon,lat\n${rows.join('\n')}\n`;
}

export const tagValue = (subject, tag) => mix32(subject * TAGS.length + tag) % TAGS[tag].values;

/** In pieces, since it may be larger than a string can be. */
export function* tagsCsv(size) {
  let text = `msisdn,${TAGS.map(({ name }) => name).join(',')}\n`;
  for (let subject = 0; subject < size.subjects; subject++) {
    text += subjectId(subject);
    for (let tag = 0; tag < TAGS.length; tag++) {
      const value = tagValue(subject, tag);
      text += tag % 2 === 0 ? `,${value}` : `,g${value}`;
    }
    text += '\n';
    if (text.length < 2 ** 20) continue;
    yield text;
    text = '';
  }
  yield text;
}

/** Twelve-sided polygons, each with its subscriber, id and API body. */
export function fences(size) {
  const random = seeded(size.seed);
  const width = gridWidth(size);
  const cellsEach = (FENCES_OVER_EACH_CELL * size.cells) / size.fences;
  return Array.from({ length: size.fences }, (_, index) => {
    const [x, y] = [random.below(1000 * width) / 1000, random.below(1000 * width) / 1000];
    // A twelve-sided polygon's area is 3 r².
    const radius = Math.sqrt(cellsEach / 3) * (0.72 + random.below(600) / 1000);
    const ring = Array.from({ length: 13 }, (_, corner) => [
      GRID.west + GRID.stepDegrees * (x + radius * Math.cos((Math.PI * (corner % 12)) / 6)),
      GRID.south + GRID.stepDegrees * (y + radius * Math.sin((Math.PI * (corner % 12)) / 6)),
    ]);
    const body = {
      geometry: { type: 'Polygon', coordinates: [ring] },
      graceSeconds: 120,
      silenceSeconds: random.pick([1800, 2700, 3600]),
    };
    return { subscriber: `unit-${index % size.subscribers}`, id: `fence-${index}`, body };
  });
}

/** A ring of so many corners, round all the cells. */
export function cityRing(size, corners) {
  const side = GRID.stepDegrees * gridWidth(size);
  const degrees = (origin, share) => Number((origin + side * (0.5 + 1.1 * share)).toFixed(9));
  return Array.from({ length: corners + 1 }, (_, corner) => {
    const angle = (2 * Math.PI * (corner % corners)) / corners;
    return [degrees(GRID.west, Math.cos(angle)), degrees(GRID.south, Math.sin(angle))];
  });
}

/** Two to four conditions, which together pass about `passRate` of all visits. */
function filter(random, passRate) {
  const result = { tags: {} };
  let remaining = passRate;
  let count = random.between(2, 4);
  if (count > 2 && random.chance(0.5)) {
    result.event = { rat: ['4G', '5G'] };
    remaining /= 7 / 8;
    count--;
  }
  for (; count > 0; count--) {
    // The last is a range, which is fine enough to make up for the rounding of the others.
    const free = TAGS.filter(({ name }, index) => !(name in result.tags) && (count > 1 || index % 2 === 0));
    const { name, values } = random.pick(free);
    const taken = Math.min(values, Math.max(1, Math.round(values * remaining ** (1 / count))));
    const first = random.below(values - taken + 1);
    result.tags[name] = name.startsWith('score')
      ? [{ numeric: ['>=', first, '<', first + taken] }]
      : Array.from({ length: taken }, (_, index) => `g${first + index}`);
    remaining /= taken / values;
  }
  return result;
}

/**
 * Each with its subscriber and API body. Every fence has a subscription: when there are fewer of those than
 * fences, each takes several. The more there are, the narrower their filters, so the match rate stays level.
 */
export function subscriptions(size) {
  const random = seeded(size.seed + 1);
  const all = fences(size);
  const pairCount = Math.max(size.subscriptions, size.fences);
  const passRate = (PASS_RATE_AT_ONE_PAIR_A_FENCE * size.fences) / pairCount;
  return Array.from({ length: size.subscriptions }, (_, index) => {
    const own = [];
    for (let pair = index; pair < pairCount; pair += size.subscriptions) own.push(all[pair % size.fences]);
    const draw = (index * 7 + Math.floor(index / size.fences) * 3) % 20;
    const kind = draw < 12 ? 'dwell' : draw < 17 ? 'enter' : 'exit';
    const params = {
      fences: own.map(({ id }) => id),
      ...(kind === 'dwell' && { seconds: random.pick([300, 600, 900, 1800]) }),
    };
    const body = { id: `rule-${index}`, scenario: `area-${kind}`, params, filter: filter(random, passRate) };
    return { subscriber: own[0].subscriber, body };
  });
}

/**
 * In the order produced. Each is keyed by its cell, and up to 2 s older than the newest before it.
 * Given a `clock`, they are dated by it rather than by the workload's own pace.
 */
export function* events(size, clock?) {
  const random = seeded(size.seed + 2);
  const width = gridWidth(size);
  const cellOf = Int32Array.from({ length: size.subjects }, () => random.below(size.cells));
  const stepMs = (1000 * size.meanGapSeconds) / size.subjects;
  const steps = [-1, 1, -width, width, -width - 1, -width + 1, width - 1, width + 1];
  for (let index = 0; index < size.events; index++) {
    const subject = random.below(size.subjects);
    if (random.chance(CELL_CHANGE_SHARE))
      cellOf[subject] = (cellOf[subject] + random.pick(steps) + size.cells) % size.cells;
    const cell = cellId(cellOf[subject]);
    const ts = (clock?.() ?? START_MS + Math.floor(index * stepMs)) - random.below(MAX_DISORDER_MS + 1);
    const value =
      `{"msisdn":"${subjectId(subject)}","imsi":"${460_000_000_000_000 + subject}","imei":"${860_000_000_000_000 + subject * 13}",` +
      `"ts":${ts},"cell":"${cell}","rat":"${random.pick(RATS)}","type":"${random.pick(TYPES)}","rsrp":${-70 - random.below(50)}}`;
    yield {
      partition: mix32(cellOf[subject]) % size.partitions,
      key: cell,
      value,
      ts,
      subject,
      cell: cellOf[subject],
    };
  }
}
