import { expect, test } from 'vitest';
import { quotaDayOf, UsageBoard } from '../../shared/status/usage-board.ts';
import { Allowance } from './allowance.ts';

test('a claim that a matcher removes with an outdated record is made again', async () => {
  const records = [];
  const viewOf = ({ key, value }) => ({ key: () => key, value: () => value });
  const appender = {
    async append(_topic, _partition, [record]) {
      if (records.push(record) === 1) records.push({ key: record.key, value: null });
    },
  };
  const stopping = new AbortController();
  let readCount = 0;
  const reader = {
    async read(_topic, _partition, offset) {
      if (++readCount > 20) stopping.abort(new Error('it reads for ever'));
      const news = records.slice(offset).map(viewOf);
      return {
        forEach: (visit) => news.forEach(visit),
        nextOffset: records.length,
        spans: [],
        caughtUp: true,
      };
    },
  };
  const allowance = new Allowance('acme', { signal: stopping.signal, log: console }, { reader, appender });
  const quotas = { matchesPerDay: 10 };

  expect([await allowance.take(quotas, 7), await allowance.take(quotas, 7)]).toEqual([7, 3]);
  const board = new UsageBoard();
  for (const record of records) board.apply(viewOf(record));
  expect(board.sentTo('acme', quotaDayOf(quotas, Date.now()))).toBe(10);
});
