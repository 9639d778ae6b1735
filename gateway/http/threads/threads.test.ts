import { threadId } from 'node:worker_threads';
import { expect, onTestFinished, test, vi } from 'vitest';
import { InputError } from '../../../shared/input-error.ts';
import { TASKS } from '../../../test/support/thread-tasks.ts';
import { Threads } from './threads.ts';

test('a thread outlives a mistake, and is replaced if it hangs or ends', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  const threads = new Threads();
  onTestFinished(() => void vi.useRealTimers());
  onTestFinished(() => threads.close());
  const run = (name, input) => threads.inTurn('owner', 0, (inThread) => inThread(TASKS, name, input));

  const first = await run('name');
  expect(first).not.toBe(threadId);
  const mistake = await run('refuse', 'field').catch((error) => error);
  expect(mistake).toBeInstanceOf(InputError);
  expect(mistake.path).toEqual(['field']);
  expect(await run('name')).toBe(first);

  const hanging = run('hang').catch((error) => error);
  await vi.advanceTimersByTimeAsync(120_000);
  expect((await hanging).message).toMatch('takes over 120 s');
  await expect(run('exit')).rejects.toMatchObject({ code: 'unavailable' });
  expect(await run('name')).not.toBe(first);

  await threads.close();
  await expect(run('name')).rejects.toMatchObject({ code: 'unavailable' });
});
