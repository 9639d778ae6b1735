/**
 * One round of archiving, which keeps nothing for the next:
 *
 *     1. read the stored positions, and Kafka from there
 *     2. store the rows as drafts
 *     3. in one transaction, make the drafts live and move the positions, unless anyone else has moved them
 *
 * So a crash or a zombie leaves only drafts, and the archive has neither gaps nor doubles.
 */
import { isDeepStrictEqual } from 'node:util';
import { readLayout } from '../../shared/database/cluster.ts';
import { DatabaseUnavailableError, inTransaction } from '../../shared/database/database.ts';
import type { Reader } from '../../shared/kafka/log.ts';
import type { ClusterLayout } from '../../shared/layout.ts';
import { TOPICS } from '../../shared/topics.ts';
import type { ArchiverContext } from '../context.ts';
import { archivedRows } from '../metrics.ts';
import { Workspace } from '../workspace.ts';
import { commitCursor, readOnce } from './cursor.ts';
import { deliveryCursors } from './delivered.ts';
import { moveFiles, OvertakenError } from './files.ts';
import { shardCursors } from './shard-cursors.ts';
import { Spool } from './spool.ts';

const MAX_ROUND_ROWS = 1_000_000;

export interface Share {
  layout: ClusterLayout;
  shards: ReadonlySet<number>;
  hasDeliveries: boolean;
}

/** Returns whether it has caught up with what the topics held when it began. */
export async function archiveRound(
  context: ArchiverContext,
  reader: Reader,
  { layout, shards, hasDeliveries }: Share,
): Promise<boolean> {
  const { db, signal, log } = context;
  const cursors = await shardCursors(context, layout, shards);
  // A subscriber's topic that cannot be read waits for the next round, and holds up nothing else.
  const passOver = (topic: string, error: unknown): void => {
    if (topic.startsWith(TOPICS.shardLog) || error instanceof DatabaseUnavailableError) throw error;
    log.warn({ topic, cause: String(error) }, 'could not read a topic for the archive');
  };
  if (hasDeliveries) cursors.push(...(await deliveryCursors(context, passOver)));
  if (cursors.length === 0) return true;

  return Workspace.use(context, async (workspace) => {
    const spools = { events: new Spool('events', workspace), matches: new Spool('matches', workspace) };
    let unread = cursors;
    while (unread.length > 0 && spools.events.rowCount + spools.matches.rowCount < MAX_ROUND_ROWS) {
      signal.throwIfAborted();
      const haveEnded = await Promise.all(
        unread.map((cursor) => readOnce(cursor, reader, spools, (error) => passOver(cursor.topic, error))),
      );
      unread = unread.filter((_, index) => !haveEnded[index]);
    }
    const drafts = [
      ...(await spools.events.writeDrafts(context)),
      ...(await spools.matches.writeDrafts(context)),
    ];
    await inTransaction(db, async (tx) => {
      for (const cursor of cursors) await commitCursor(tx, cursor);
      await moveFiles(tx, drafts, 'draft');
      // If a growth has begun meanwhile, the round may have read past a split. If one has ended, heirs may have gone
      // on without their parent.
      if (!isDeepStrictEqual(await readLayout(tx), layout))
        throw new OvertakenError('the layout has changed');
    });
    for (const [table, { rowCount }] of Object.entries(spools)) archivedRows.inc({ table }, rowCount);
    return unread.length === 0 && cursors.every(({ cutOffset }) => cutOffset === undefined);
  });
}
