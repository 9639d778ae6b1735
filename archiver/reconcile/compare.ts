/** Compares one subscription's `expected` and `delivered` matches, by subject, time and fence. */

import type { ShardStretch } from '../../shared/backfills/stretches.ts';
import { ownedKey } from '../../shared/config/change.ts';
import type { Difference } from '../../shared/inquiries/answers.ts';
import type { Interval } from '../../shared/inquiries/inquiry.ts';
import type { ShardRun } from '../../shared/status/match-runs.ts';
import { isoOf } from '../../shared/time/calendar.ts';
import { joined } from './pattern-sql.ts';
import type { RuleVersion } from './rules.ts';
import type { SourceTables } from './source-tables.ts';
import type { Span } from './versions.ts';

const MAX_DIFFERENCES_LISTED = 1000;
/** These say nothing against the matchers. */
const EXCUSED = "('undelivered', 'stopped', 'deleted', 'version-not-kept')";

export interface Comparison {
  agreed: number;
  missing: number;
  extra: number;
  excused: number;
  differences: Omit<Difference, 'subscriber' | 'subscription'>[];
}

export interface Circumstances {
  rules: readonly RuleVersion[];
  /** Matches that the shards report as held, expired, or dropped after they were made. */
  undelivered: readonly ShardRun[];
  /** Where it was stopped, and has had no backfill. */
  stopped: readonly ShardStretch[];
  /** When a table was in force that is no longer in storage. */
  unkept: readonly Span[];
}

/** A late event's match has its turn when the event came. */
async function markStopped(
  stretches: readonly ShardStretch[],
  { workspace, layout }: SourceTables,
): Promise<void> {
  if (stretches.length === 0) return;
  const columns = { heirs: 'INTEGER', shard: 'INTEGER', fromMs: 'BIGINT', toMs: 'BIGINT' };
  const rows = stretches.map((each) => ({ ...each, heirs: layout.shardCount / each.shardCount }));
  await workspace.loadRows('stopped', columns, rows);
  await workspace.run(`
    UPDATE placed SET is_stopped = true WHERE rowid IN (
      SELECT p.rowid FROM placed p LEFT JOIN late_events USING (subject, time_ms)
      JOIN stopped s ON s.shard = p.shard // heirs
        AND (p.time_ms BETWEEN fromMs AND toMs OR late_at_ms BETWEEN fromMs AND toMs)
      WHERE expected > delivered)`);
}

/**
 * A run excuses as many matches of the table `placed` as it counts, of its own shard and time, and last those with
 * another cause. One that was counted before the cluster grew is shared by that shard's heirs.
 */
async function markHeldBack(runs: readonly ShardRun[], { workspace, layout }: SourceTables): Promise<void> {
  const rows = runs.map(([run_shard, first_ms, last_ms, run_count, shardCount = layout.firstShardCount]) => ({
    ...{ run_shard, first_ms, last_ms, run_count },
    heirs: layout.shardCount / shardCount,
  }));
  const columns = {
    run_shard: 'INTEGER',
    first_ms: 'BIGINT',
    last_ms: 'BIGINT',
    run_count: 'BIGINT',
    heirs: 'INTEGER',
  };
  await workspace.loadRows('undelivered', columns, rows);
  // Runs of one layout do not overlap.
  for (const heirs of [...new Set(rows.map((row) => row.heirs))].sort((a, b) => a - b)) {
    await workspace.run(`
      UPDATE placed SET is_held_back = true WHERE rowid IN (
        SELECT placed.rowid FROM placed JOIN undelivered ON run_shard = shard // ${heirs} AND time_ms BETWEEN first_ms AND last_ms
        WHERE heirs = ${heirs} AND expected > delivered AND NOT is_held_back AND NOT is_stopped
        QUALIFY sum(expected - delivered) OVER (
          PARTITION BY run_shard, first_ms ORDER BY follows_late_event, time_ms DESC, subject, fence ROWS UNBOUNDED PRECEDING
        ) <= run_count)`);
  }
}

/** What `tally` gathers from all pieces, for `compare`. */
export const CREATE_DIFFERING = `CREATE OR REPLACE TABLE differing (
  number INTEGER, shard INTEGER, subject VARCHAR, time_ms BIGINT, fence VARCHAR, entered_ms BIGINT, expected BIGINT, delivered BIGINT)`;

/** Adds to `differing`, under this number, where `expected` and `delivered` differ. Returns how many other matches agree. */
export async function tally(
  number: number,
  { fromMs, toMs }: Interval,
  tables: SourceTables,
): Promise<number> {
  const { workspace } = tables;
  const shards = await tables.once('shards', (name) =>
    workspace.run(
      `CREATE TABLE ${name} AS SELECT subject, shard FROM events UNION SELECT subject, shard FROM matches`,
    ),
  );
  await workspace.run(`
    CREATE OR REPLACE TABLE counted AS
    WITH sides AS (
      SELECT subject, fired_ms AS time_ms, fence, entered_ms, 1 AS is_expected FROM expected
      UNION ALL
      SELECT DISTINCT ON (id) subject, time_ms, fence, epoch_ms(try_cast(data ->> '$.visit.enteredAt' AS TIMESTAMP)), 0 FROM delivered
      WHERE time_ms >= ${fromMs} AND time_ms < ${toMs}
    )
    SELECT subject, time_ms, fence, min(entered_ms) AS entered_ms, sum(is_expected) AS expected, sum(1 - is_expected) AS delivered
    FROM sides GROUP BY ALL;
    INSERT INTO main.differing BY NAME
    SELECT ${number} AS number, * FROM counted JOIN ${shards} USING (subject) WHERE expected <> delivered`);
  const [{ agreed }] = await workspace.rows<{ agreed: number }>(
    'SELECT coalesce(sum(expected), 0)::BIGINT AS agreed FROM counted WHERE expected = delivered',
  );
  return agreed;
}

/** Finds the cause of each difference with this number. The table `late_events` must have its subjects' late events. */
export async function compare(
  number: number,
  { rules, undelivered, stopped, unkept }: Circumstances,
  tables: SourceTables,
): Promise<Comparison> {
  const { workspace, versions } = tables;
  const fenceKeys = new Set(
    rules.flatMap(({ subscription: { subscriber, body } }) =>
      (body.params.fences ?? []).map((id) => ownedKey(subscriber, id)),
    ),
  );
  const changes = [
    ...rules,
    ...versions.of('cells'),
    ...[...fenceKeys].flatMap((key) => versions.of('fence', key)),
  ];
  const changedInVisit = joined(
    'OR',
    changes.map(({ from }) => `(${tables.start(from)} BETWEEN entered_ms AND time_ms)`),
  );
  const isOfDeleted = joined(
    'OR',
    rules.flatMap((rule) => (rule.isDeleted ? tables.during(rule, 'time_ms') : [])),
  );
  await workspace.run(`
    CREATE OR REPLACE TABLE placed AS
    SELECT *, coalesce(first_late_ms <= time_ms, false) AS follows_late_event, false AS is_held_back, false AS is_stopped FROM differing
    LEFT JOIN (SELECT subject, min(time_ms) AS first_late_ms FROM late_events GROUP BY subject) USING (subject)
    WHERE number = ${number}`);
  if (await workspace.isEmpty('placed'))
    return { agreed: 0, missing: 0, extra: 0, excused: 0, differences: [] };
  await markStopped(stopped, tables);
  await markHeldBack(undelivered, tables);
  await workspace.run(`
    CREATE OR REPLACE TABLE compared AS
    SELECT subject, time_ms, fence, least(expected, delivered)::BIGINT AS agreed, abs(expected - delivered)::BIGINT AS differing,
           CASE WHEN expected > delivered THEN 'missing' ELSE 'extra' END AS kind,
           CASE WHEN is_held_back THEN 'undelivered'
                WHEN is_stopped THEN 'stopped'
                WHEN expected > delivered AND ${isOfDeleted} THEN 'deleted'
                WHEN follows_late_event THEN 'late-event'
                WHEN ${joined(
                  'OR',
                  unkept.map((span) => tables.during(span, 'time_ms')),
                )} THEN 'version-not-kept'
                WHEN ${changedInVisit} THEN 'change-in-visit'
                ELSE 'unknown' END AS cause
    FROM placed`);
  const total = (column: string, where: string): string =>
    `coalesce(sum(${column}) FILTER (${where}), 0)::BIGINT`;
  const [counts] = await workspace.rows<Omit<Comparison, 'differences'>>(`
    SELECT ${total('agreed', 'true')} AS agreed, ${total('differing', `cause IN ${EXCUSED}`)} AS excused,
           ${total('differing', `kind = 'missing' AND cause NOT IN ${EXCUSED}`)} AS missing,
           ${total('differing', `kind = 'extra' AND cause NOT IN ${EXCUSED}`)} AS extra
    FROM compared`);
  const rows = await workspace.rows<
    Pick<Difference, 'subject' | 'kind' | 'cause'> & { time_ms: number; fence: string | null }
  >(
    `SELECT subject, time_ms, fence, kind, cause FROM compared ORDER BY cause IN ${EXCUSED}, time_ms, subject LIMIT ${MAX_DIFFERENCES_LISTED}`,
  );
  return {
    ...counts,
    differences: rows.map(({ time_ms, fence, ...row }) => ({
      ...row,
      time: isoOf(time_ms),
      fence: fence ?? undefined,
    })),
  };
}
