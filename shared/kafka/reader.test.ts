import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { startMockKafka } from '../../test/support/mock-kafka.ts';
import { KafkaClient } from './client.ts';
import { extendTrail } from './leader-trail.ts';
import { LogTruncatedError } from './log.ts';

/** A reader that has read `values`, and goes on from each cut as it is told to. */
async function readerOf(values, startOffset = 0) {
  const mock = await startMockKafka('t');
  mock.append(values);
  const clients = [];
  onTestFinished(async () => {
    await Promise.all(clients.map((client) => client.close()));
    await mock.stop();
  });
  let reader;
  let position = { offset: startOffset, trail: [] };
  const run = {
    mock,
    seen: [],
    cuts: [],
    restart(brokers = mock.addresses.slice(0, 1)) {
      clients.push(
        new KafkaClient({ brokers, securityProtocol: 'PLAINTEXT' }, 'test', pino({ level: 'silent' })),
      );
      reader = clients.at(-1).openReader({ maxWaitMs: 20 });
    },
    async read() {
      try {
        const fetched = await reader.read('t', 0, position.offset, undefined, position.trail);
        fetched.forEach((record) => void run.seen.push(String(record.value())));
        position = { offset: fetched.nextOffset, trail: extendTrail(position.trail, fetched.spans) };
        return fetched.caughtUp;
      } catch (error) {
        if (!(error instanceof LogTruncatedError)) throw error;
        position = error.divergence;
        run.cuts.push(position.offset);
        return false;
      }
    },
    async readAll() {
      while (!(await run.read()));
      return run.seen.join('');
    },
  };
  run.restart();
  await run.readAll();
  return run;
}

test.each([
  ['cut by two and grown past the position', 2, 'XYZ', [3]],
  ['cut by one', 1, '', [4]],
  ['emptied', 5, 'XYZUVW', [0]],
  ['left whole', 0, 'XY', []],
])(
  'a log that its new leader has %s is read on with no loss and no repeat',
  async (_, cutBy, added, cuts) => {
    for (const isRestarted of [false, true]) {
      const run = await readerOf([...'abcde']);
      run.mock.elect({ cutBy });
      run.mock.append([...added]);
      if (isRestarted) run.restart();
      expect(await run.readAll()).toBe(`abcde${added}`);
      expect(run.cuts).toEqual(cuts);
    }
  },
);

test('a cut is noticed by a reader that started at the end and has read nothing', async () => {
  const run = await readerOf([...'abcde'], 5);
  run.mock.elect({ cutBy: 2 });
  run.mock.append([...'XYZ']);
  expect(await run.readAll()).toBe('XYZ');
});

test('a leader that wrote nothing is no cut', async () => {
  const run = await readerOf([...'ab']);
  for (let turn = 0; turn < 3; turn++) {
    run.mock.elect();
    await run.readAll();
  }
  expect(run.cuts).toEqual([]);
});

test('when leadership passes back, what the first leader had is not read again', async () => {
  const run = await readerOf([...'abcde']);
  run.mock.append(['f']);
  run.mock.elect({ cutBy: 4 });
  run.mock.append(['X']);
  expect(await run.readAll()).toBe('abcdeX');
  run.mock.elect({ keepsOwnLog: true });
  run.mock.append(['g']);
  expect(await run.readAll()).toBe('abcdeXfg');
  expect(run.cuts).toEqual([2, 5]);
});

test('a quiet partition asks once in each term where its last epoch ends', async () => {
  const run = await readerOf([...'ab']);
  run.mock.elect();
  await run.readAll();
  const asked = run.mock.epochQuestions();
  for (let turn = 0; turn < 3; turn++) await run.read();
  expect(asked).toBeGreaterThan(0);
  expect(run.mock.epochQuestions()).toBe(asked);
});

test('a deposed leader that still answers is left for the new one, and is not gone back to', async () => {
  const run = await readerOf([...'ab']);
  run.mock.elect({ isOldLeaderTold: false });
  run.mock.append(['X']);
  await vi.waitFor(async () => expect(await run.readAll()).toBe('abX'), 10_000);
  run.restart();
  run.mock.append(['Y']);
  expect(await run.readAll()).toBe('abXY');
  expect(run.cuts).toEqual([]);
});

test('the end of a log is not believed while another replica is listed, but cannot be heard', async () => {
  const run = await readerOf([...'ab']);
  run.mock.brokers[1].isDown = true;
  await vi.waitFor(async () => expect(await run.read()).toBe(false), 10_000);
  run.mock.append(['c']);
  expect([await run.read(), run.seen.join('')]).toEqual([false, 'abc']);
  run.mock.brokers[1].isFenced = true;
  await vi.waitFor(async () => expect(await run.read()).toBe(true), 10_000);
});
