import { expect, test } from 'vitest';
import { sourceWith } from '../../../test/support/decoding.ts';
import { resumeTimeMs } from './move.ts';

const SOURCE = { body: sourceWith(), startOffsets: [['t', [0, 0]]], moves: 0, sinceMs: 1000 };
const mark = (timestampMs, emptyAtMs = null) => ({
  topic: 't',
  epoch: 0,
  emptyAtMs,
  lastRecord: timestampMs && { timestampMs },
});

test.each([
  ['the lane that is furthest behind', [mark(5000), mark(9000, 9500)], 4900],
  ['the newest record, past a lane that is merely quiet', [mark(2000, 9500), mark(9000, 9500)], 8900],
  ['when a lane was last seen empty', [mark(2000, 3000), mark(9000, 9500)], 2900],
  ['the last look, if no record ever came', [mark(undefined, 9500), mark(undefined, 9600)], 9400],
  ["the source's start, if a lane has not reported", [mark(9000, 9500)], 900],
])('reading resumes before %s', (_, marks, expectedMs) => {
  expect(resumeTimeMs(SOURCE, 't', marks, 100)).toBe(expectedMs);
});

test('a second move, with nothing read since the first, resumes before the first', () => {
  expect(resumeTimeMs({ ...SOURCE, moves: 1 }, 't', [mark(9000), mark(9000)], 100)).toBe(900);
});
