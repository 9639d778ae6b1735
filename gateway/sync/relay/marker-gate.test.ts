import { expect, it } from 'vitest';
import { subscriptionBody } from '../../../shared/model/subscription.ts';
import { MarkerGate } from './marker-gate.ts';

function gateWith() {
  const status = { load: 'not begun', tagLoadFor: () => status.load };
  const gate = new MarkerGate(status);
  let number = 0;
  /** Returns whether its marker may go at once. */
  const publish = (kind, key, value) => {
    gate.admit({ number: ++number, kind, key, value }, 0);
    const passes = gate.openThrough(number, 0) === number;
    gate.openThrough(number, Infinity);
    return passes;
  };
  const subscribe = (id, body, activation = 1) =>
    publish('subscription', `a/${id}`, {
      subscriber: 'a',
      activation,
      body: subscriptionBody.parse({ scenario: 's', ...body }),
    });
  return { status, gate, publish, subscribe };
}

const testing = (tag) => ({ tags: { [tag]: ['x'] } });

it('holds back only a change that first uses a tag, by whatever way it does', () => {
  const { publish, subscribe } = gateWith();
  expect(subscribe('none', {})).toBe(true);
  expect(subscribe('paused', { tags: ['age'] }, null)).toBe(true);
  expect(subscribe('first', { tags: ['age'] })).toBe(false);
  expect(subscribe('second', { filter: testing('age') })).toBe(true);
  expect(publish('audience', 'a/vips', { filter: testing('vip') })).toBe(true);
  expect(subscribe('excluding', { excludeAudience: 'vips' })).toBe(false);
  expect(publish('audience', 'a/vips', { filter: testing('stars') })).toBe(false);
  expect(publish('scenario', 'own', { body: { filter: testing('plan') } })).toBe(true);
  expect(subscribe('inheriting', { scenario: 'own' })).toBe(false);
  expect(publish('subscriber', 'a', { grants: { scope: testing('city') } })).toBe(false);
  for (const id of ['first', 'second']) publish('subscription', `a/${id}`, null);
  expect(subscribe('again', { tags: ['age'] })).toBe(false);
});

it('waits for a load that is under way, but not long for one that never begins', () => {
  const { status, gate } = gateWith();
  const change = (number, tag) => ({
    number,
    kind: 'subscriber',
    key: tag,
    value: { grants: { scope: testing(tag) } },
  });
  gate.admit(change(5, 'age'), 0);
  expect(gate.openThrough(7, 2000)).toBe(4);
  status.load = 'under way';
  expect(gate.openThrough(7, 60_000)).toBe(4);
  status.load = 'done';
  expect(gate.openThrough(7, 60_001)).toBe(7);
  status.load = 'not begun';
  gate.admit(change(8, 'city'), 70_000);
  expect([gate.openThrough(8, 71_000), gate.openThrough(8, 73_000)]).toEqual([7, 8]);
});
