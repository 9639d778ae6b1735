/** A story that leaves something in every part of a subject's state. The golden checkpoints are taken halfway. */
import { PlannedShard } from './planned-shard.ts';

const START_MS = Date.UTC(2026, 4, 1);
const DAY_MS = 86_400_000;
const PARK = { fences: ['park'] };
const tags = ['lastRat', 'lastN', 'sumN'];

const PLAN = {
  sources: {
    feed: {
      topics: ['feed'],
      subject: 'id',
      time: 'ts',
      cell: 'cell',
      fields: { n: 'number', rat: 'string' },
    },
  },
  liveTags: {
    lastRat: { source: 'feed', kind: 'last', field: 'rat' },
    lastN: { source: 'feed', kind: 'last', field: 'n' },
    sumN: { source: 'feed', kind: 'sum', field: 'n', days: 7 },
  },
  scenarios: {
    enter: { source: 'feed', kind: 'enter' },
    dwell: { source: 'feed', kind: 'dwell' },
    exit: { source: 'feed', kind: 'exit' },
    change: { source: 'feed', kind: 'change', field: 'rat' },
    threshold: { source: 'feed', kind: 'threshold', field: 'n', direction: 'above' },
    total: { source: 'feed', kind: 'total', field: 'n', period: 'month' },
    absence: { source: 'feed', kind: 'absence', where: { event: { rat: ['4G', '5G'] } } },
  },
  fences: { park: { cells: ['in'], graceSeconds: 600 } },
  subscriptions: {
    enter: { scenario: 'enter', params: PARK, cooldownSeconds: 86_400, tags },
    dwell: { scenario: 'dwell', params: { ...PARK, seconds: 60 }, tags },
    'long-dwell': { scenario: 'dwell', params: { ...PARK, seconds: 3600 }, tags },
    exit: { scenario: 'exit', params: PARK, tags },
    change: { scenario: 'change', tags },
    threshold: { scenario: 'threshold', params: { value: 4 }, tags },
    total: { scenario: 'total', params: { value: 9 }, tags },
    absence: { scenario: 'absence', params: { seconds: 100 }, tags },
    'long-absence': { scenario: 'absence', params: { seconds: 5000 }, tags },
  },
};

const at = (seconds, id, cell, fields) => ({ id, timeMs: START_MS + 1000 * seconds, cell, fields });

export const startStory = () => new PlannedShard(PLAN, ['in', 'out']);

export function firstHalf(story) {
  // Bob's value changed long ago, and has been read since. The crowd puts the others in a later block of version 1.
  story.ingest([at(-390 * 86_400, 'bob', null, { rat: '4G' }), at(-50, 'bob', 'out', { rat: '4G' })]);
  story.ingest(Array.from({ length: 260 }, (_, n) => at(-40, `139${n}`, null, {})));
  story.ingest([
    at(0, 'ann', 'out', { n: 1.5, rat: '4G' }),
    at(0, 'ann', 'in', { n: 5, rat: '5G' }),
    at(5, '0571', 'in', { n: 3, rat: '4G' }),
  ]);
  story.advanceTo(START_MS + 10_000);
  story.checkpoint();
  story.ingest([
    at(80, 'ann', 'out', { n: 1 }),
    at(90, '0571', null, { n: 1 }),
    at(300, '0571', 'in', { n: 6 }),
  ]);
  story.advanceTo(START_MS + 200_000);
  story.checkpoint();
}

/** Returns its matches. */
export function secondHalf(story) {
  story.matches = [];
  story.offset = 1000;
  story.ingest([at(90, '0571', 'in', { n: 0 }), at(70, 'ann', 'in', { n: 2, rat: '3G' })]);
  story.ingest([at(1000, 'ann', 'in', { n: 5, rat: '4G' }), at(20 * 86_400, 'bob', 'in', { rat: '5G' })]);
  story.advanceTo(START_MS + 21 * DAY_MS);
  return story.matches.toSorted((a, b) => a.subject.localeCompare(b.subject));
}
