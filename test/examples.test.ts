import { join } from 'node:path';
import { expect, it } from 'vitest';
import { replayed } from './support/replay-files.ts';

it('replays the lake example', async () => {
  const file = (name) => join(import.meta.dirname, '../examples/lake', name);
  const matches = await replayed(file('plan.yaml'), {
    events: [file('events.jsonl')],
    cells: file('cells.csv'),
    tags: file('tags.csv'),
    tagKey: 'msisdn',
  });
  expect(matches.map(({ time, subject, data }) => [time, subject, data.subscription, data.tags])).toEqual([
    ['2026-05-01T10:30:00.000Z', '99910000001', 'boat-offer', { age: 29 }],
    ['2026-05-01T10:52:00.000Z', '99910000002', 'member-survey', {}],
  ]);
});
