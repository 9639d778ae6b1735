import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { FairQueue } from './fair-queue.ts';

const LIMITS = {
  places: 2,
  largeFromBytes: 10,
  perOwner: { count: 3, bytes: 100 },
  inAll: { count: 6, bytes: 200 },
};

/** A piece of work is named by its owner's letter and a number, and runs until it is finished by that name. */
function openQueue() {
  const [queue, running, refused] = [new FairQueue(LIMITS), new Map(), []];
  const settled = async () => {
    await nextTurn();
    return [...running.keys()];
  };
  return {
    refused,
    add(bytes, ...names) {
      for (const name of names) {
        queue
          .take(
            name[0],
            bytes,
            () => new Promise((resolve, reject) => running.set(name, { resolve, reject })),
          )
          .catch((error) => error.code && refused.push(`${name} ${error.code}`));
      }
      return settled();
    },
    finish(name, outcome = 'resolve') {
      running.get(name)[outcome](new Error('failed'));
      running.delete(name);
      return settled();
    },
  };
}

test('an owner has one place, and then waits behind the others, even after a failure', async () => {
  const { add, finish } = openQueue();
  expect(await add(1, 'a1', 'a2', 'a3', 'b1', 'b2', 'c1')).toEqual(['a1', 'b1']);
  expect(await finish('a1', 'reject')).toEqual(['b1', 'c1']);
  expect(await finish('b1')).toEqual(['c1', 'a2']);
  expect(await finish('a2')).toEqual(['c1', 'b2']);
  expect(await finish('c1')).toEqual(['b2', 'a3']);
});

test('large work leaves a place for small', async () => {
  const { add, finish } = openQueue();
  expect(await add(10, 'a1', 'b1')).toEqual(['a1']);
  expect(await add(9, 'c1')).toEqual(['a1', 'c1']);
  expect(await finish('a1')).toEqual(['c1', 'b1']);
});

test("refuses what is past an owner's share or the whole, until there is room", async () => {
  const { add, finish, refused } = openQueue();
  await add(1, 'a1', 'a2', 'a3', 'a4');
  await add(60, 'b1', 'b2');
  await add(150, 'c1');
  await add(1, 'd1', 'd2', 'e1');
  await finish('a1');
  await add(1, 'a5');
  expect(refused).toEqual(['a4 rate-limited', 'b2 rate-limited', 'c1 unavailable', 'e1 unavailable']);
});
