import { expect, onTestFinished, test, vi } from 'vitest';
import { aborted } from '../../shared/runtime/task.ts';
import { TopicTail } from '../topic-tail.ts';
import { DailyQuotas } from './daily-quotas.ts';

test('near the limit, a share whose report never came back is not sent on the strength of that report', async () => {
  vi.spyOn(TopicTail.prototype, 'follow').mockImplementation((signal) => aborted(signal, signal));
  const append = vi.fn(async () => {});
  const book = { entities: { subscriber: { at: () => ({ quotas: { matchesPerDay: 3 } }) } } };
  const quotas = new DailyQuotas({ appender: { append } }, book);
  const stop = new AbortController();
  const running = quotas.run(stop.signal);
  onTestFinished(() => {
    stop.abort();
    return running;
  });

  const dropped = new AbortController();
  const first = quotas.take('shop', 1, dropped.signal);
  await vi.waitFor(() => expect(append).toHaveBeenCalled());
  dropped.abort();
  expect(await first).toBe(0);
  expect(await quotas.take('shop', 1, dropped.signal)).toBe(0);
});
