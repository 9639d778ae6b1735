import { expect, test } from 'vitest';
import { standingOf } from './lifecycle.ts';

const END_MS = 1000;

test.each([
  ['active', 'last year, on a source with no clock', { endsInFuture: false, clockMs: null, stalled: true }],
  ['active', 'passed by the wall clock while a backlog flows', { clockMs: END_MS - 1, stalled: false }],
  ['active', 'still to come, on a stalled source', { nowMs: END_MS - 1, stalled: true }],
  ['ended', 'passed by the wall clock, on a stalled source', { stalled: true }],
  ['ended', "reached by the source's clock", { endsInFuture: false, clockMs: END_MS }],
  ['active', 'reached while its matches wait', { clockMs: END_MS, hasWaitingMatches: true }],
  ['active', 'passed in a stall while its matches wait', { stalled: true, hasWaitingMatches: true }],
  ['ended', 'reached while it was paused', { state: 'paused', clockMs: END_MS }],
  ['ended', 'reached before a shard fell back', { state: 'ended' }],
])('it is %s when its end is %s', (status, _, { clockMs = 0, stalled = false, nowMs = END_MS, ...more }) => {
  const body = { endsAt: new Date(END_MS).toISOString() };
  const row = { body, state: 'running', reason: null, activationChange: 7, endsInFuture: true, ...more };
  expect(standingOf(row, { clockMs, stalled }, 7, nowMs).status).toBe(status);
});
