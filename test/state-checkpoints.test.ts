/** What checkpoints of a large shard write. These count bytes and steps; the benchmark takes the times. */
import { describe, expect, test } from 'vitest';
import { ByteWriter } from '../matcher/core/bytes.ts';
import { finish } from '../matcher/core/state/steps.ts';
import { shardOf, toSubjectKey } from '../shared/subject.ts';
import { DAY_MS } from '../shared/time/calendar.ts';
import { LargeShard } from './bench/matching/checkpoints.ts';
import { putInto } from './support/core.ts';

const bytesIn = (store) => [...store].reduce((sum, [key, value]) => sum + key.length + value.length, 0);
const keysIn = (store, part) => [...store.keys()].filter((key) => key.includes(`/${part}/`));

/** All of a shard's state, in a form that does not depend on the checkpoints that it has made. */
function wholeStateOf(shard) {
  const store = new Map();
  shard.bequeath(() => true, true, putInto(store));
  return [...store].map(([key, value]) => `${key} ${value.toString('base64')}`);
}

function keysThatHold(store, index) {
  const out = new ByteWriter();
  out.subject(toSubjectKey(LargeShard.idOf(index)));
  const bytes = out.take();
  return [...store].flatMap(([key, value]) => (value.includes(bytes) ? key : []));
}

function touch(large, count, subjectAt?) {
  large.feed(count, subjectAt);
  large.advance();
  return finish(large.checkpointSteps());
}

test('after a random 1% of 500,000 subjects had an event, every checkpoint is under 5% of a full one', () => {
  const large = new LargeShard(500_000);
  const fullBytes = finish(large.checkpointSteps());
  let mostStored = 0;
  for (let round = 0; round < 90; round++) {
    expect(touch(large, 5000)).toBeLessThan(0.05 * fullBytes);
    mostStored = Math.max(mostStored, bytesIn(large.stored));
  }
  expect(mostStored).toBeLessThan(2 * fullBytes);
}, 60_000);

test.each([1, 60, 900, 5000])(
  'with %i events between checkpoints, the store stays small, and restores whole',
  (count) => {
    const large = new LargeShard(6000);
    const fullBytes = finish(large.checkpointSteps());
    for (let round = 1; round <= Math.min(200, 30_000 / count); round++) {
      touch(large, count);
      expect(bytesIn(large.stored)).toBeLessThan(3 * fullBytes);
      expect(keysIn(large.stored, 'block').length).toBeLessThanOrEqual(2 * 81);
      if (round % 30 !== 3) continue;
      const before = wholeStateOf(large.shard);
      large.restore();
      expect(wholeStateOf(large.shard)).toEqual(before);
    }
  },
);

describe('what is gone leaves the deltas too', () => {
  test('an erased subject, at the next checkpoint, which writes no other block', () => {
    const large = new LargeShard(20_000);
    const fullBytes = finish(large.checkpointSteps());
    for (let round = 0; round < 3; round++) touch(large, 1, () => 5000);
    expect(keysThatHold(large.stored, 5000)).toHaveLength(4);
    large.feed(1, () => 5000);
    finish(large.checkpointSteps());
    large.change('erasure', 'one', () => ({ subjects: [LargeShard.idOf(5000)] }));
    expect(finish(large.checkpointSteps())).toBeLessThan(fullBytes / 4);
    expect(keysThatHold(large.stored, 5000)).toEqual([]);
    expect(keysThatHold(large.stored, 5001)).toHaveLength(1);
  });

  test("a deleted scenario's state, and a deleted source's", () => {
    const large = new LargeShard(6000);
    finish(large.checkpointSteps());
    touch(large, 10);
    const hasPart = () => [...large.stored.values()].some((value) => value.includes('change/'));
    expect(hasPart()).toBe(true);
    large.change('scenario', 'network', () => null);
    finish(large.checkpointSteps());
    expect(hasPart()).toBe(false);
    touch(large, 10);
    large.change('source', 'feed', () => null);
    finish(large.checkpointSteps());
    expect([...large.stored.keys()]).toEqual([]);
  });

  test('forgotten subjects, which a leap of the clock sweeps away in several goes', () => {
    const large = new LargeShard(40_000);
    finish(large.checkpointSteps());
    touch(large, 10);
    expect(large.advance(402 * DAY_MS)).toBeGreaterThan(0);
    finish(large.checkpointSteps());
    expect(keysIn(large.stored, 'block')).toEqual([]);
  });
});

test('a new scenario, and events that are still waiting, are not written again', () => {
  const large = new LargeShard(6000);
  large.feed(20_000);
  const fullBytes = finish(large.checkpointSteps());
  large.change('scenario', 'quiet', () => ({ serial: 99, body: { source: 'feed', kind: 'absence' } }));
  large.feed(10);
  expect(finish(large.checkpointSteps())).toBeLessThan(fullBytes / 50);
  large.restore();
  large.advance();
  finish(large.checkpointSteps());
  expect(large.shard.sourceStatuses()[0].events).toBe(26_010);
  expect(keysIn(large.stored, 'waiting')).toEqual([]);
});

test('a checkpoint or a bequest takes a step for every few hundred subjects and waiting events', () => {
  const large = new LargeShard(20_000);
  large.feed(20_000);
  const leastSteps = 20_000 / 256 + 20_000 / 512;
  expect([...large.checkpointSteps()].length).toBeGreaterThanOrEqual(leastSteps);
  expect(
    [
      ...large.shard.bequeathInSteps(
        () => true,
        true,
        () => {},
      ),
    ].length,
  ).toBeGreaterThanOrEqual(leastSteps);
});

test("an heir's blocks follow its own subjects, and the parent's next checkpoint is as it would have been", () => {
  const [large, twin] = [new LargeShard(30_000), new LargeShard(30_000)];
  const store = new Map();
  large.shard.bequeath((subject) => shardOf(subject, 8) === 5, false, putInto(store));
  expect(keysIn(store, 'block')).toHaveLength(1);
  expect(finish(large.checkpointSteps())).toBe(finish(twin.checkpointSteps()));
  expect(bytesIn(store)).toBeLessThan(bytesIn(large.stored) / 7);
});
