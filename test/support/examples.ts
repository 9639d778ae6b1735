import { existsSync } from 'node:fs';
import { join } from 'node:path';

/** What each example must give, as its plan implies: time, subject, subscription, and its fence or total. */
export const EXAMPLES = {
  lake: [
    ['2026-05-01T10:30:00.000Z', '99910000001', 'boat-offer', 'lake'],
    ['2026-05-01T10:52:00.000Z', '99910000002', 'member-survey', 'lake'],
  ],
  visitors: [
    ['2026-05-01T02:30:00.000Z', '99910000001', 'welcome', 'area-007'],
    ['2026-05-02T01:30:00.000Z', '99910000003', 'welcome', 'area-200'],
    ['2026-05-09T02:30:00.000Z', '99910000001', 'welcome', 'area-199'],
  ],
  flood: [
    ['2026-07-01T12:00:00.000Z', '99910000001', 'flood-warning', 'flood-zone'],
    ['2026-07-01T12:00:00.000Z', '99910000003', 'flood-warning', 'flood-zone'],
    ['2026-07-01T12:20:00.000Z', '99910000004', 'flood-warning', 'flood-zone'],
  ],
  allowance: [
    ['2026-05-09T23:00:00.000Z', '99910000001', 'top-up-offer', 800],
    ['2026-06-01T23:00:00.000Z', '99910000001', 'top-up-offer', 850],
  ],
};

export const outlined = (matches) =>
  matches
    .map(({ time, subject, data }) => [time, subject, data.subscription, data.fence ?? data.total])
    .sort();

/** A table that the example lacks is undefined. */
export function filesOf(example, folder = join(import.meta.dirname, '../../examples')) {
  const [plan, events, cells, tags] = ['plan.yaml', 'events.jsonl', 'cells.csv', 'tags.csv']
    .map((name) => join(folder, example, name))
    .map((path) => (existsSync(path) ? path : undefined));
  return { plan, events, cells, tags };
}
