import type { Backfill } from '../../../shared/backfills/backfill.ts';
import { compactStretches, type Stretch } from '../../../shared/backfills/stretches.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import { ancestorOf, type ShardId } from '../../../shared/layout.ts';
import type { Stop } from '../../../shared/status/stops.ts';
import type { ShardStops } from '../../sync/status/status-board.ts';

/** The last of a shard's stops that a backfill has taken over. */
export interface StopMark {
  subscription: number;
  shardCount: number;
  shard: number;
  number: number;
  toMs: number;
}

export const MARK_COLUMNS =
  'subscription, shard_count AS "shardCount", shard, last_number AS number, last_to_ms AS "toMs"';

export const selectMarks = (db: Queryable, serials: readonly number[]): Promise<StopMark[]> =>
  db.query(`SELECT ${MARK_COLUMNS} FROM stop_ledger WHERE subscription = ANY($1)`, [serials]);

const isInLineage = (shard: ShardId, mark: StopMark): boolean =>
  mark.shardCount <= shard.shardCount && ancestorOf(shard, mark.shardCount).index === mark.shard;

/**
 * What a shard reports beyond the subscription's marks. An heir goes on with its parent's stops, and a shard that has
 * had many joins the oldest, so the first may reach back over some that were taken.
 */
export function untakenStops({ shard, stops }: ShardStops, marks: readonly StopMark[]): Stop[] {
  const own = marks.filter((mark) => isInLineage(shard, mark));
  const lastNumber = Math.max(0, ...own.map(({ number }) => number));
  const lastToMs = Math.max(0, ...own.map(({ number, toMs }) => (number === lastNumber ? toMs : 0)));
  // An edit may have given the scenario another source, of whose clock the mark says nothing.
  const markedSource = stops.find(({ number }) => number >= lastNumber)?.sourceSerial;
  return stops
    .filter(({ number }) => number > lastNumber)
    .map((stop) =>
      stop.sourceSerial === markedSource
        ? { ...stop, fromMs: Math.min(Math.max(stop.fromMs, lastToMs), stop.toMs ?? Infinity) }
        : stop,
    );
}

/** Each is made again from its own source's events. There are several only if an edit has changed the scenario's. */
export const stretchesBySource = (ended: readonly Stop[]): Pick<Backfill, 'sourceSerial' | 'stretches'>[] =>
  [...new Set(ended.map(({ sourceSerial }) => sourceSerial))].map((sourceSerial) => ({
    sourceSerial,
    stretches: compactStretches(
      ended
        .filter((stop) => stop.sourceSerial === sourceSerial)
        .map(({ fromMs, toMs }): Stretch => [fromMs, toMs ?? fromMs]),
    ),
  }));
