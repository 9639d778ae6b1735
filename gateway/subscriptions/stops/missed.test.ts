import { expect, test } from 'vitest';
import { withStops } from '../../history/explain-stops.ts';
import { StatusBoard } from '../../sync/status/status-board.ts';
import { Missed } from './missed.ts';
import { viewMissed } from './view.ts';

const SERIAL = 7;
const iso = (timeMs) => new Date(timeMs).toISOString();

/** Both shards stopped at 1000, and only these have made a checkpoint since. */
function missedWithCheckpointsOf(...committed) {
  const board = new StatusBoard(2);
  const stop = { number: 1, cause: 'held', sourceSerial: 1, fromMs: 1000, toMs: null };
  for (const shard of [0, 1]) {
    const isCommitted = committed.includes(shard);
    if (isCommitted) board.apply({ type: 'stops', shard, group: 0, rows: [[SERIAL, [stop]]] });
    board.apply({ type: 'shard', shard, configNumber: 1, pendingStops: isCommitted ? [] : [[SERIAL, 1000]] });
  }
  return new Missed(board, { serial: SERIAL, ledger: [], backfills: [], gaps: [] });
}

test.each([[[]], [[0]], [[0, 1]]])(
  'what is to come is the same with checkpoints of shards %j',
  (committed) => {
    const missed = missedWithCheckpointsOf(...committed);
    // While there is any, the subscription is not shown as ended.
    expect(missed.toCome).toHaveLength(2);
    expect(viewMissed(missed, undefined).backfill).toMatchObject({
      from: iso(1000),
      to: undefined,
      progress: 0,
    });

    const decision = { step: 'not-delivered', message: 'it matched' };
    const past = { decision, firings: [{ time: iso(2000), decision }] };
    for (const subject of 'abcdefgh') expect(withStops(past, missed, subject).decision.step).toBe('stopped');
  },
);
