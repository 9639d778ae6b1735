import { expect, test } from 'vitest';
import { planBody } from '../../shared/model/plan.ts';
import { RuleBook } from '../core/rules/rule-book.ts';
import { planChanges } from '../replay/plan-config.ts';
import { SourceTies } from './source-ties.ts';
import { StallChecker } from './stall-checker.ts';

const SOURCE = { topics: ['t'], subject: 'who', time: 'ts' };

function tiedBook() {
  const plan = planBody.parse({
    sources: { usage: SOURCE, calls: SOURCE, other: SOURCE },
    liveTags: { uses: { source: 'usage', kind: 'count', days: 1 } },
    scenarios: { call: { source: 'calls', kind: 'event' } },
    subscriptions: { tied: { scenario: 'call', tags: ['uses'] } },
  });
  const book = new RuleBook();
  for (const change of planChanges(plan)) book.apply(change);
  return book;
}

const view = (frontierMs, clockMs, stalledAtMs = -Infinity) => ({
  config: { body: { latenessSeconds: 5 } },
  reading: () => ({ frontierMs, clockMs }),
  seenDrainedAtMs: () => stalledAtMs,
});

test.each([
  ['its slowest lane, not its clock', view(9000, 4000), 9000],
  ['its clock, once that runs on', view(9000, 20_000), 25_000],
  ['nothing, if it is stalled', view(9000, 9001, Date.now() + 600_000), Infinity],
  ['it again, if that stall is old news', view(9000, 9001, Date.now() - 60_000), 14_001],
  ['nothing, if it is paused', undefined, Infinity],
])('each of two tied sources is measured against %s', (_, other, limitMs) => {
  const limitOf = (id) => new SourceTies(id, tiedBook(), () => other).slowestReachMs();
  expect(['usage', 'calls', 'other'].map(limitOf)).toEqual([limitMs, limitMs, Infinity]);
});

test('checks go on while a source is awaited, and end once one that follows the last reader is confirmed', () => {
  const book = tiedBook();
  const checker = new StallChecker(new SourceTies('usage', book, () => undefined));
  const checkAt = (nowMs) => {
    if (!checker.isDue(nowMs)) return undefined;
    const check = checker.next(nowMs);
    checker.noteStored(check, nowMs + 5);
    return check.confirms;
  };
  // At 14 the source was seen empty before the first check was stored.
  expect([10, 14, 20, 30].map(checkAt)).toEqual([null, undefined, 10, 20]);
  book.apply({ number: book.latestNumber + 1, kind: 'subscription', key: 'plan/tied', value: null });
  expect([40, 50, 60].map(checkAt)).toEqual([30, 40, 50]);
  book.forgetBefore(book.latestNumber);
  expect([70, 80, 90].map(checkAt)).toEqual([60, 70, undefined]);
});

test('a source whose tags nobody could read has no checks', () => {
  expect(new StallChecker(new SourceTies('calls', tiedBook(), () => undefined)).isDue(10)).toBe(false);
});

test('an event weighs by the subscriptions that may each keep a match of it waiting', () => {
  const book = tiedBook();
  const weights = () => ['usage', 'calls'].map((id) => new SourceTies(id, book, () => undefined).eventWeight);
  const tied = book.entities.subscription.at('plan/tied', book.latestNumber);
  const put = (id, value) =>
    book.apply({ number: book.latestNumber + 1, kind: 'subscription', key: `plan/${id}`, value });
  expect(weights()).toEqual([1, 5]);
  put('second', { ...tied, id: 'second', serial: 100 });
  put('untied', { ...tied, id: 'untied', serial: 101, body: { ...tied.body, tags: [] } });
  expect(weights()).toEqual([1, 10]);
  put('tied', null);
  expect(weights()).toEqual([1, 5]);
});

test('of the subscriptions to visits, only those of the fullest fence weigh', () => {
  const enter = (fence) => ({ scenario: 'enter', params: { fences: [fence] }, tags: ['uses'] });
  const plan = planBody.parse({
    sources: { usage: SOURCE, places: { ...SOURCE, cell: 'cell' } },
    liveTags: { uses: { source: 'usage', kind: 'count', days: 1 } },
    scenarios: { enter: { source: 'places', kind: 'enter' } },
    fences: { a: { cells: ['a'] }, b: { cells: ['b'] }, c: { cells: ['c'] } },
    subscriptions: { a1: enter('a'), a2: enter('a'), b: enter('b'), c: enter('c') },
  });
  const book = new RuleBook();
  for (const change of planChanges(plan)) book.apply(change);
  expect(new SourceTies('places', book, () => undefined).eventWeight).toBe(10);
});
