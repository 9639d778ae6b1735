import { expect, it } from 'vitest';
import { Ticker } from './ticker.ts';

const match = (age) => ({
  time: '2024-05-01T08:00:07.000Z',
  subject: '0123456789abcdef',
  data: { subscription: 'lake-arrivals', fence: 'lake', visit: {}, event: { rat: '5G' }, tags: { age } },
});

it('shows the newest of a flood at a readable pace, and owns up to the rest', () => {
  const ticker = new Ticker('Try it.');
  const lines = [];
  for (let tick = 0; tick < 15; tick++) {
    for (let age = 0; age < 100; age++) ticker.add(match(age));
    lines.push(...ticker.tick());
  }
  expect(lines).toHaveLength(31);
  expect(lines[0]).toBe('08:00:07Z  lake-arrivals      01234567  fence="lake" age=90');
  // Of 1,500, 30 were shown and 8 are waiting.
  expect(lines[30]).toBe('-- 1462 more matches were not shown. Try it.');
});
