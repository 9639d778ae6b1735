import { expect, test, vi } from 'vitest';
import { planBody } from '../../shared/model/plan.ts';
import { Condition } from '../../shared/runtime/condition.ts';
import { aborted } from '../../shared/runtime/task.ts';
import { RuleBook } from '../core/rules/rule-book.ts';
import { planChanges } from '../replay/plan-config.ts';
import * as clockKeeper from './clock-keeper.ts';
import { Intake } from './intake.ts';
import { ProgressBoard } from './progress-board.ts';

// Were every matcher to write checks, a shard would forget each before it was confirmed.
test('the clock of a source with no topic is kept only by the matcher that the group gives it to', async () => {
  const keepers = [];
  vi.spyOn(clockKeeper, 'keepClock').mockImplementation((_, signal) => {
    keepers.push(signal);
    return aborted(signal, signal);
  });
  vi.spyOn(ProgressBoard.prototype, 'load').mockResolvedValue();
  vi.spyOn(ProgressBoard.prototype, 'follow').mockImplementation((signal) => aborted(signal, signal));
  const book = new RuleBook();
  const plan = planBody.parse({ sources: { usage: { topics: ['t'], subject: 'who', time: 'ts' } } });
  for (const change of planChanges(plan)) book.apply(change);
  const worker = {
    kafka: {
      admin: { partitionCounts: async () => new Map(), ensureTopic: async () => {} },
      openReader: () => ({ close: async () => {} }),
    },
    appender: { append: async () => {} },
    fail: vi.fn(),
  };
  const feed = { book, changed: new Condition(), layout: { shardCount: 1, firstShardCount: 1 } };
  const intake = new Intake(worker, feed, { packWindowMs: 10, maxEventsAhead: 100 });
  const stop = new AbortController();
  const running = intake.run(stop.signal);

  await vi.waitFor(() => expect(Object.values(intake.resources())).toEqual([1]));
  expect(keepers).toEqual([]);
  const unit = { resource: Object.keys(intake.resources())[0], partition: 0 };
  intake.assign(unit);
  await vi.waitFor(() => expect(keepers).toMatchObject([{ aborted: false }]));
  await intake.revoke(unit);
  expect(keepers).toMatchObject([{ aborted: true }]);
  stop.abort();
  await running;
  expect(worker.fail).not.toHaveBeenCalled();
});
