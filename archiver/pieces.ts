/** Subjects do not depend on each other, so a large question is answered for some of them at a time. */
import { type Layout, type ShardId, shardsOf } from '../shared/layout.ts';
import type { Workspace } from './workspace.ts';

/** The core holds a few kilobytes at most for each subject of a rerun. */
const SUBJECTS_PER_SLICE = 50_000;

const slicesOf = (where: string, count: number): string[] =>
  count <= 1
    ? [where]
    : Array.from({ length: count }, (_, index) => `(${where}) AND hash(subject) % ${count} = ${index}`);

/** SQL conditions that divide the rows that meet `where` by subject, so that a rerun of each fits in memory. */
export async function subjectSlices(workspace: Workspace, table: string, where: string): Promise<string[]> {
  const [{ count }] = await workspace.rows<{ count: number }>(
    `SELECT approx_count_distinct(subject) AS count FROM ${table} WHERE ${where}`,
  );
  return slicesOf(where, Math.ceil(count / SUBJECTS_PER_SLICE));
}

/** The same for all of a table's rows, shard by shard. */
export async function shardSlices(
  workspace: Workspace,
  table: string,
  layout: Layout,
): Promise<{ shard: ShardId; slice: string }[]> {
  const slices = [];
  for (const shard of shardsOf(layout))
    for (const slice of await subjectSlices(workspace, table, `shard = ${shard.index}`))
      slices.push({ shard, slice });
  return slices;
}

/**
 * SQL conditions that divide the tables' rows by subject, into pieces of about `maxRows`. They go by shard first,
 * because rows lie in that order, and so a piece is found without reading the others.
 */
export async function rowPieces(
  workspace: Workspace,
  tables: readonly string[],
  maxRows: number,
): Promise<string[]> {
  const shards = await workspace.rows<{ shard: number; count: number }>(
    `SELECT shard, count(*) AS count FROM (${tables.map((table) => `SELECT shard FROM ${table}`).join(' UNION ALL ')})
     GROUP BY shard ORDER BY shard`,
  );
  const ranges: { first: number; last: number; count: number }[] = [];
  for (const { shard, count } of shards) {
    const open = ranges.at(-1);
    if (open && open.count + count <= maxRows)
      Object.assign(open, { last: shard, count: open.count + count });
    else ranges.push({ first: shard, last: shard, count });
  }
  if (ranges.length === 0) return ['true'];
  return ranges.flatMap(({ first, last, count }) =>
    slicesOf(`shard BETWEEN ${first} AND ${last}`, Math.ceil(count / maxRows)),
  );
}
