import { expect, test } from 'vitest';
import { planBody } from '../../shared/model/plan.ts';
import { sourceWith } from '../../test/support/decoding.ts';
import { RuleBook } from '../core/rules/rule-book.ts';
import { planChanges } from '../replay/plan-config.ts';
import { TopicNeeds } from './topic-needs.ts';

const source = sourceWith({
  topics: ['a', 'b', 'c', 'mixed'],
  cell: 'cell',
  fields: { region: 'string', n: 'number' },
  partitionedBy: { field: 'region', values: { a: 'A', b: 'B', c: 'C' } },
});
const only = (...regions) => ({ event: { region: regions } });
const fences = { f: { cells: ['1'] } };

function unneeded(scenario, subscription, { scope, isPaused } = {}) {
  const subscriptions = subscription ? { sub: { scenario: 'sc', ...subscription } } : {};
  const plan = {
    sources: { s: source },
    scenarios: { sc: { source: 's', ...scenario } },
    fences,
    subscriptions,
  };
  const book = new RuleBook();
  for (const change of planChanges(planBody.parse(plan))) {
    if (change.kind === 'subscriber') change.value.grants = { ...change.value.grants, scope };
    if (change.kind === 'subscription' && isPaused) change.value.activation = null;
    book.apply(change);
  }
  return [...new TopicNeeds('s', source).unneeded(book)].join('');
}

test('an event scenario needs what passes every pattern of a running subscription', () => {
  const kind = 'event';
  expect(unneeded({ kind })).toBe('abc');
  expect(unneeded({ kind }, {})).toBe('');
  expect(unneeded({ kind }, {}, { isPaused: true })).toBe('abc');
  expect(unneeded({ kind }, { filter: only({ 'anything-but': 'A' }) })).toBe('a');
  expect(unneeded({ kind }, { filter: { $or: [only('A'), { event: { n: [1] } }] } })).toBe('');
  expect(unneeded({ kind, where: only('A', 'B'), filter: only('B', 'C') }, {})).toBe('ac');
  expect(unneeded({ kind }, {}, { scope: only('C') })).toBe('ab');
});

test('state needs all that its scenario sees, whatever the filters', () => {
  expect(unneeded({ kind: 'total', period: 'day', where: only('A', 'B'), filter: only('A') })).toBe('c');
  expect(unneeded({ kind: 'exit' })).toBe('abc');
  expect(
    unneeded({ kind: 'exit' }, { params: { fences: ['f'] }, filter: only('A') }, { isPaused: true }),
  ).toBe('');
  expect(
    unneeded({ kind: 'absence', where: only('A', 'B') }, { params: { seconds: 1 }, filter: only('A') }),
  ).toBe('c');
});
