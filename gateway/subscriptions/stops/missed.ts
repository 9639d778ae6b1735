/** What subscriptions have missed in stops, and what has become of it: the shards' word and PostgreSQL's together. */

import {
  BACKFILL_COLUMNS,
  type Backfill,
  hashesLeft,
  shareOfHashes,
} from '../../../shared/backfills/backfill.ts';
import type { Gaps } from '../../../shared/backfills/gaps.ts';
import { compactStretches, type ShardStretch, type Stretch } from '../../../shared/backfills/stretches.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import type { MatchRun, ShardRun } from '../../../shared/status/match-runs.ts';
import type { Stop } from '../../../shared/status/stops.ts';
import type { MatchCounts, StatusBoard } from '../../sync/status/status-board.ts';
import { MARK_COLUMNS, type StopMark, untakenStops } from './untaken.ts';

interface LedgerRow extends StopMark {
  delivered: number;
  expired: number;
  withheld: number;
  droppedRuns: MatchRun[];
}

interface Stored {
  serial: number;
  ledger: LedgerRow[];
  backfills: Backfill[];
  gaps: Gaps[];
}

/** In one shard. A stop that lasts has no end yet. */
interface Owed extends Pick<Backfill, 'shardCount' | 'shard' | 'nextHash'> {
  stretches: readonly Stretch[];
}

export class Missed {
  /** The stops that last, the oldest first. */
  readonly openStops: Stop[] = [];
  /** All that is still to be made: in backfills, and in the stops that none has taken over yet. */
  readonly owed: Owed[];
  /** That, and the stops that no checkpoint has yet. A shard's clock is reported ahead of those. */
  readonly toCome: Owed[];
  readonly gaps: readonly Gaps[];
  readonly obstacle: string | undefined;
  readonly #serial: number;
  readonly #status: StatusBoard;
  readonly #ledger: readonly LedgerRow[];

  constructor(status: StatusBoard, { serial, ledger, backfills, gaps }: Stored) {
    this.#serial = serial;
    this.#status = status;
    this.#ledger = ledger;
    this.gaps = gaps;
    this.obstacle = backfills.find(({ obstacle }) => obstacle !== null)?.obstacle ?? undefined;
    this.owed = [...backfills];
    for (const reported of status.stops(serial)) {
      const stops = untakenStops(reported, ledger);
      if (stops.length === 0) continue;
      const stretches = stops.map(({ fromMs, toMs }): Stretch => [fromMs, toMs ?? Infinity]);
      this.owed.push({
        shardCount: reported.shard.shardCount,
        shard: reported.shard.index,
        nextHash: 0,
        stretches,
      });
      this.openStops.push(...stops.filter(({ toMs }) => toMs === null));
    }
    this.openStops.sort((a, b) => a.fromMs - b.fromMs);
    const { shardCount } = status.layout;
    const pending = status
      .pendingStops(serial)
      .map(
        ({ shard, fromMs }): Owed => ({ shardCount, shard, nextHash: 0, stretches: [[fromMs, Infinity]] }),
      );
    this.toCome = [...this.owed, ...pending];
  }

  /** Over all shards. */
  get stretchesToCome(): Stretch[] {
    return compactStretches(this.toCome.flatMap(({ stretches }) => stretches));
  }

  /** Where matches may never have been made: what is owed or soon will be, and the gaps, which are every shard's. */
  get unmade(): ShardStretch[] {
    return [
      ...this.toCome,
      ...this.gaps.map(({ stretches }) => ({ shardCount: 1, shard: 0, stretches })),
    ].flatMap(({ shardCount, shard, stretches }) =>
      stretches.map(([fromMs, toMs]) => ({
        shardCount,
        shard,
        fromMs,
        toMs: Math.min(toMs, Number.MAX_SAFE_INTEGER),
      })),
    );
  }

  /** The share of subjects for whom nothing is to come. */
  get progress(): number {
    return 1 - shareOfHashes(this.toCome.map(hashesLeft));
  }

  /** The shards' and the backfills' together. A match that is owed counts once it has been made. */
  get counts(): MatchCounts {
    const counts = this.#status.counts(this.#serial);
    for (const { delivered, expired, withheld } of this.#ledger) {
      counts.matched += delivered + expired + withheld;
      counts.delivered += delivered;
      counts.expired += expired;
      counts.suppressed += withheld;
    }
    return counts;
  }

  /** Matches that were made, by a shard or a backfill, and that no topic has. */
  get undelivered(): ShardRun[] {
    return [
      ...this.#status.undelivered(this.#serial),
      ...this.#ledger.flatMap(({ shard, shardCount, droppedRuns }) =>
        droppedRuns.map((run): ShardRun => [shard, ...run, shardCount]),
      ),
    ];
  }
}

/** In one statement, so that the counts agree with what is still owed. Returns a function of these serials. */
export async function loadMissed(
  db: Queryable,
  status: StatusBoard,
  serials: readonly number[],
): Promise<(serial: number) => Missed> {
  const listOf = (select: string): string =>
    `(SELECT coalesce(json_agg(found), '[]') FROM (${select} WHERE subscription = serial) found)`;
  const rows = await db.query<Stored>(
    `SELECT serial,
       ${listOf(`SELECT ${MARK_COLUMNS}, delivered, expired, withheld, dropped_runs AS "droppedRuns" FROM stop_ledger`)} AS ledger,
       ${listOf(`SELECT ${BACKFILL_COLUMNS} FROM backfills`)} AS backfills,
       ${listOf('SELECT subscription, cause, stretches FROM subscription_gaps')} AS gaps
     FROM unnest($1::bigint[]) AS serial`,
    [serials],
  );
  const bySerial = new Map(rows.map((row) => [row.serial, row]));
  return (serial) =>
    new Missed(status, bySerial.get(serial) ?? { serial, ledger: [], backfills: [], gaps: [] });
}
