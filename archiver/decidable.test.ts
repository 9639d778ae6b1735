import { expect, test } from 'vitest';
import { decidableFromMs } from './decidable.ts';

const from = (trigger, time) =>
  new Date(decidableFromMs({ params: {}, fences: [], ...trigger }, Date.parse(time))).toISOString();

test.each([
  ['day', 'UTC', '2026-05-07T00:00:00Z', '2026-05-07T00:00:00.000Z'],
  ['day', 'UTC', '2026-05-07T01:00:00Z', '2026-05-08T00:00:00.000Z'],
  ['month', 'UTC', '2026-05-01T00:00:00Z', '2026-05-01T00:00:00.000Z'],
  ['month', 'UTC', '2026-12-01T01:00:00Z', '2027-01-01T00:00:00.000Z'],
  ['month', 'Asia/Shanghai', '2026-05-31T15:00:00Z', '2026-05-31T16:00:00.000Z'],
  ['month', 'Asia/Shanghai', '2026-05-31T17:00:00Z', '2026-06-30T16:00:00.000Z'],
])("a %s's total in %s, archived from %s, is known from %s", (period, timeZone, wholeFrom, known) => {
  expect(from({ scenario: { kind: 'total', period }, timeZone }, wholeFrom)).toBe(known);
});

test('a dwell is known once a visit from before the archive would have been seen, and have fired', () => {
  const fences = [
    { silenceSeconds: 600, graceSeconds: 60 },
    { silenceSeconds: 60, graceSeconds: 0 },
  ];
  expect(
    from({ scenario: { kind: 'dwell' }, params: { seconds: 120 }, fences }, '2026-05-01T10:00:00Z'),
  ).toBe('2026-05-01T10:13:00.000Z');
});
