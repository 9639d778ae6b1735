import { expect, test } from 'vitest';
import { Missed } from '../gateway/subscriptions/stops/missed.ts';
import { StatusBoard } from '../gateway/sync/status/status-board.ts';
import { Stops } from '../matcher/core/stops.ts';
import { pendingStopsOf } from '../matcher/runtime/pending-stops.ts';

test('a reconciliation is told of a stop before its checkpoint, and a backfill only after it', () => {
  let clockMs = 1000;
  const [stops, board] = [
    new Stops(
      () => undefined,
      () => clockMs,
    ),
    new StatusBoard(2),
  ];
  const report = () => {
    for (const [group, rows] of stops.checkpointed) board.apply({ type: 'stops', shard: 1, group, rows });
    board.apply({
      type: 'shard',
      shard: 1,
      configNumber: 1,
      ...pendingStopsOf(stops.bySerial, stops.checkpointed),
    });
    return new Missed(board, { serial: 7, ledger: [], backfills: [], gaps: [] });
  };
  const shard = { shardCount: 2, shard: 1 };
  const fromThenOn = (fromMs) => ({ ...shard, fromMs, toMs: Number.MAX_SAFE_INTEGER });

  stops.begin(7, 1, 'paused');
  stops.begin(8, 1, 'deleted');
  clockMs = 5000;
  stops.end(7);
  expect(report().unmade).toEqual([fromThenOn(1000)]);
  expect(report().owed).toEqual([]);

  stops.checkpoint(() => {});
  const committed = { ...shard, fromMs: 1000, toMs: 5000 };
  expect(report().unmade).toEqual([committed]);
  clockMs = 6000;
  stops.begin(7, 1, 'rate');
  expect(report().unmade).toEqual([committed, fromThenOn(6000)]);
});
