import { expect, test, vi } from 'vitest';
import { RuleBook } from '../../matcher/core/rules/rule-book.ts';
import { Courier } from '../../shared/delivery/courier.ts';
import { Judge } from '../judge.ts';
import { Sender } from './sender.ts';

test('a turn whose attempt is over sends no more, even if nothing kills its process', async () => {
  vi.spyOn(Judge, 'open').mockResolvedValue({ book: new RuleBook(), allows: async () => true });
  const send = vi.spyOn(Courier.prototype, 'send').mockResolvedValue({ unsent: [], dropped: [] });
  const context = {
    db: { query: async () => [{ revision: 1, serial: 7, topic: 'out' }] },
    kafka: {},
    saveProgress: vi.fn().mockResolvedValueOnce().mockRejectedValue(new Error('this attempt is over')),
  };
  const allowance = { take: vi.fn(async (_quotas, wanted) => wanted), giveBack() {} };
  const sender = new Sender('acme', context, {}, allowance);
  const missed = { match: { subscriptionSerial: 7 } };

  expect((await sender.send([missed])).fates).toEqual([[missed, 'delivered']]);
  await expect(sender.send([missed])).rejects.toThrow('this attempt is over');
  expect([send.mock.calls.length, allowance.take.mock.calls.length]).toEqual([1, 1]);
});
