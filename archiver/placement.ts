/**
 * Which shard a question takes each subject to be in. Files name the shard of the first layout, which is enough to
 * find a subject. A question goes by the layout of its own time, whose shards are the smallest and have
 * the whole timeline.
 */
import type { Layout, ShardId } from '../shared/layout.ts';
import { shardOf, toSubjectKey } from '../shared/subject.ts';
import { literal, type Workspace } from './workspace.ts';

export function shardOfSubject(subject: string, layout: Layout): ShardId {
  return { ...layout, index: shardOf(toSubjectKey(subject), layout.shardCount) };
}

/** SQL that finds one subject's events in files, from a few row groups. */
export function isSubjectsSql(subject: string, { firstShardCount }: Layout): string {
  return `shard = ${shardOf(toSubjectKey(subject), firstShardCount)} AND subject = ${literal(subject)}`;
}

/** `columns` selects from the table as `e` and from the subjects' shards as `p`. It keeps each shard's rows together. */
async function place(workspace: Workspace, table: string, columns: string, layout: Layout): Promise<void> {
  async function* placements(): AsyncIterable<object> {
    for await (const rows of workspace.batches<{ subject: string }>(`SELECT DISTINCT subject FROM ${table}`))
      for (const { subject } of rows) yield { subject, shard: shardOfSubject(subject, layout).index };
  }
  await workspace.loadRows('placements', { subject: 'VARCHAR', shard: 'INTEGER' }, placements());
  await workspace.run(`
    CREATE OR REPLACE TABLE ${table} AS
      SELECT ${columns} FROM ${table} e JOIN placements p ON p.subject = e.subject ORDER BY p.shard;
    DROP TABLE placements`);
}

/** Gives each row of a table of events its `shard` in this layout. */
export async function placeEvents(workspace: Workspace, table: string, layout: Layout): Promise<void> {
  if (layout.shardCount > layout.firstShardCount)
    await place(workspace, table, 'e.* REPLACE (p.shard AS shard)', layout);
}

/** Adds that column to the table `matches`. */
export function placeMatches(workspace: Workspace, layout: Layout): Promise<void> {
  return place(workspace, 'matches', 'e.*, p.shard', layout);
}
