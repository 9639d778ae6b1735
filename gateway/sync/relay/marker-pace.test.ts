import { expect, it } from 'vitest';
import { MarkerPace } from './marker-pace.ts';

function paceWith(configCostMs) {
  const status = { configNumber: 0, configCostMs };
  const pace = new MarkerPace(status);
  let number = 0;
  const poll = (nowMs) => pace.openThrough(number, nowMs);
  const publish = (kind, nowMs) => {
    pace.admit({ number: ++number, kind });
    return poll(nowMs);
  };
  return { status, publish, poll };
}

it('holds nothing back while changes are cheap', () => {
  const { publish } = paceWith(0);
  expect([publish('fence', 0), publish('subscription', 1), publish('fence', 2)]).toEqual([1, 2, 3]);
});

it('joins costly changes under one marker, which waits for the last to be taken and for a rest', () => {
  const { status, publish, poll } = paceWith(800);
  expect([publish('fence', 0), publish('subscription', 100), publish('fence', 900)]).toEqual([1, 1, 1]);
  status.configNumber = 1;
  expect([poll(1000), poll(1799), poll(1800), publish('fence', 1801)]).toEqual([1, 1, 3, 3]);
});

it('waits neither long for a shard that never answers, nor at all with an erasure', () => {
  const { publish, poll } = paceWith(800);
  expect([publish('fence', 0), publish('fence', 1), poll(4099), poll(4100)]).toEqual([1, 1, 1, 2]);
  expect([publish('fence', 4101), publish('erasure', 4102), publish('fence', 4103)]).toEqual([2, 4, 4]);
});
