/**
 * A fence's visits, as window functions over what was observed of each subject. An observation is an event with a
 * position, or the last such event judged again when the fence comes into use, or it or the cell table changes.
 *
 * Each observation inside starts a stretch, which lasts until the next one inside:
 *
 *     inside ───── left_ms ╌╌╌╌╌ end_ms          next_ms before end_ms: the visit goes on
 */

import type { FenceConfig } from '../../shared/config/change.ts';
import { pastUsesIn } from '../fence-uses.ts';
import { placesIn, positionsTable } from './places.ts';
import type { SourceTables } from './source-tables.ts';
import { NEVER_MS, type Span } from './versions.ts';

/** The fence's versions, cut to the spans in which it was in use. No visit outlasts its `use`. */
function versionsInUse(
  fenceKey: string,
  { versions, sourceSerial }: SourceTables,
): (Span & { value: FenceConfig; use: Span })[] {
  const sourceId = versions.of('source').find(({ value }) => value.serial === sourceSerial)?.key ?? '';
  return (pastUsesIn(versions).get(sourceId)?.get(fenceKey) ?? []).flatMap((use) =>
    versions
      .of('fence', fenceKey)
      .filter(({ from, until }) => from < use.until && use.from < until)
      .map(({ from, until, value }, _, inUse) => {
        // A use from 0.1.0 reaches back over the fence's earlier lives.
        const life = inUse.filter((each) => each.value.serial === value.serial);
        return {
          from: Math.max(from, use.from),
          until: Math.min(until, use.until),
          value,
          use: {
            from: Math.max(life[0].from, use.from),
            until: Math.min(life[life.length - 1].until, use.until),
          },
        };
      }),
  );
}

/** Returns a table of stretches, each with the columns of its visit: `visit`, `entered_ms`, `first_fields` and so on. */
export function stretchesTable(fenceKey: string, tables: SourceTables): Promise<string> {
  return tables.once(`fence ${fenceKey}`, async (stretches) => {
    const { workspace, versions } = tables;
    const positions = await positionsTable(tables);
    const fences = versionsInUse(fenceKey, tables).filter((version) => tables.wasInForce(version));
    await workspace.run('CREATE OR REPLACE TABLE held (version BIGINT, place BIGINT)');
    for (const { from, value } of fences)
      await workspace.run(
        `INSERT INTO held SELECT ${from}, place FROM (${await placesIn(value.area, tables)})`,
      );
    const byVersion = (pick: (fence: (typeof fences)[number]) => number | string): string =>
      `CASE WHEN false THEN 0 ${fences.map((fence) => `WHEN ${tables.during(fence, 'time_ms')} THEN ${pick(fence)}`).join(' ')} END`;
    const changeTimes = [...fences, ...versions.of('cells')].map(({ from }) => tables.start(from));

    await workspace.run(`
      CREATE TABLE ${stretches} AS
      WITH own AS (
        FROM ${positions} WHERE subject IN (
          SELECT subject FROM ${positions} WHERE place IN (SELECT place FROM held)
            OR cell IN (SELECT cell FROM places WHERE place IN (SELECT place FROM held)))
      ), changes AS (
        SELECT DISTINCT shard, subject, unnest([${changeTimes}]::BIGINT[]) AS change_ms FROM (SELECT DISTINCT shard, subject FROM own)
      ), last_seen AS (
        SELECT c.shard, c.subject, change_ms, arg_max({seen_ms: time_ms, fields: fields, place: place, cell: cell}, seq) AS last
        FROM changes c JOIN own ON own.subject = c.subject AND time_ms < change_ms WHERE change_ms < ${NEVER_MS} GROUP BY ALL
      ), observed AS (
        SELECT shard, subject, time_ms, seq, time_ms AS seen_ms, fields, place FROM own
        UNION ALL
        SELECT shard, subject, change_ms, 0, last.seen_ms, last.fields, coalesce(p.place, last.place) FROM last_seen
        LEFT JOIN places p ON p.cell = last.cell AND p.table_number = cell_table_at(shard, change_ms)
        WHERE last.cell IS NULL OR p.place IS NOT NULL
      ), versioned AS (
        SELECT *, ${byVersion(({ from }) => from)} AS version, ${byVersion(({ use }) => use.from)} AS use_number,
               ${byVersion(({ use }) => tables.start(use.until))} AS use_end_ms,
               ${byVersion(({ value }) => 1000 * value.graceSeconds)} AS grace_ms, ${byVersion(({ value }) => 1000 * value.silenceSeconds)} AS silence_ms
        FROM observed
      ), judged AS (
        SELECT v.*, held.place IS NOT NULL AS is_inside FROM versioned v LEFT JOIN held USING (version, place)
        WHERE v.version IS NOT NULL AND seen_ms + silence_ms > time_ms
      ), followed AS (
        SELECT *, CASE WHEN NOT lead(is_inside) OVER life AND lead(time_ms) OVER life < seen_ms + silence_ms THEN lead(time_ms) OVER life END AS left_ms,
               lead(seq) OVER life AS left_seq
        FROM judged WINDOW life AS (PARTITION BY subject, use_number ORDER BY time_ms, seq)
      ), stretched AS (
        SELECT *, coalesce(left_ms + grace_ms, seen_ms + silence_ms) AS end_ms, coalesce(lead(time_ms) OVER life, ${NEVER_MS}) AS next_ms,
               lead(seq) OVER life AS next_seq
        FROM followed WHERE is_inside WINDOW life AS (PARTITION BY subject, use_number ORDER BY time_ms, seq)
      ), begun AS (
        SELECT *, coalesce(lag(next_ms >= end_ms) OVER life, true) AS is_first
        FROM stretched WINDOW life AS (PARTITION BY subject, use_number ORDER BY time_ms, seq)
      ), numbered AS (
        SELECT *, count_if(is_first) OVER (PARTITION BY subject, use_number ORDER BY time_ms, seq ROWS UNBOUNDED PRECEDING) AS visit FROM begun
      )
      SELECT shard, subject, time_ms, seq, seen_ms, left_ms, left_seq, end_ms, next_ms, next_seq, is_first, next_ms >= end_ms AS is_last, use_end_ms,
             first(time_ms) OVER whole AS entered_ms, first(fields) OVER whole AS first_fields,
             first(seq) OVER whole = 0 AS was_inside, last(end_ms) OVER whole AS exit_ms
      FROM numbered
      WINDOW whole AS (PARTITION BY subject, use_number, visit ORDER BY time_ms, seq ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)`);
  });
}
