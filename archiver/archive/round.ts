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
import { type Cursor, commitCursors, fetchOnce, type Reading, type Spools } from './cursor.ts';
import { deliveryCursors } from './delivered.ts';
import { EventSpool } from './event-spool.ts';
import { moveFiles, OvertakenError, writeDrafts } from './files.ts';
import { MatchSpool } from './match-spool.ts';
import { shardCursors } from './shard-cursors.ts';

/** Of DuckDB's memory, for the rows of one table. More would be spilled to disk, which costs more than another round. */
const SPOOL_SHARE = 0.5;

export interface Share {
  layout: ClusterLayout;
  shards: ReadonlySet<number>;
  hasDeliveries: boolean;
}

/**
 * One partition after another, so that the rows of a shard or a topic lie together with no sorting. Each has its share
 * of the room that is left. Returns whether all have reached their ends.
 */
async function readInTurn(
  cursors: readonly Cursor[],
  fetch: (cursor: Cursor) => Promise<Reading>,
  spools: Spools,
  filled: { byteCount: number },
  maxBytes: number,
): Promise<boolean> {
  const firstReadings = cursors.map(fetch);
  let areAllRead = true;
  for (const [index, cursor] of cursors.entries()) {
    const fullAt = filled.byteCount + (maxBytes - filled.byteCount) / (cursors.length - index);
    let hasEnded = (await firstReadings[index])(spools);
    while (!hasEnded && filled.byteCount < fullAt) hasEnded = (await fetch(cursor))(spools);
    areAllRead &&= hasEnded;
  }
  return areAllRead;
}

/** Returns whether it has caught up with what the topics held when it began. */
export async function archiveRound(
  context: ArchiverContext,
  reader: Reader,
  { layout, shards, hasDeliveries }: Share,
): Promise<boolean> {
  const { db, signal, log } = context;
  const ofShards = await shardCursors(context, layout, shards);
  // A subscriber's topic that cannot be read waits for the next round, and holds up nothing else.
  const passOver = (topic: string, error: unknown): void => {
    if (topic.startsWith(TOPICS.shardLog) || error instanceof DatabaseUnavailableError) throw error;
    log.warn({ topic, cause: String(error) }, 'could not read a topic for the archive');
  };
  const ofDeliveries = hasDeliveries ? await deliveryCursors(context, passOver) : [];
  const cursors = [...ofShards, ...ofDeliveries];
  if (cursors.length === 0) return true;

  return Workspace.use(context, async (workspace) => {
    const spools = { events: await EventSpool.open(workspace), matches: await MatchSpool.open(workspace) };
    const fetch = (cursor: Cursor): Promise<Reading> => {
      signal.throwIfAborted();
      return fetchOnce(cursor, reader, (error) => passOver(cursor.topic, error));
    };
    const maxBytes = SPOOL_SHARE * context.queryMemoryMb * 2 ** 20;
    const areAllRead = [
      await readInTurn(ofShards, fetch, spools, spools.events, maxBytes),
      await readInTurn(ofDeliveries, fetch, spools, spools.matches, maxBytes),
    ].every(Boolean);
    const drafts: string[] = [];
    for (const table of ['events', 'matches'] as const) {
      const rows = spools[table].finish();
      if (spools[table].rowCount > 0)
        drafts.push(...(await writeDrafts(context, workspace, { table, archivedAt: new Date() }, rows)));
    }
    await inTransaction(db, async (tx) => {
      await commitCursors(tx, cursors);
      await moveFiles(tx, drafts, 'draft');
      // If a growth has begun meanwhile, the round may have read past a split. If one has ended, heirs may have gone
      // on without their parent.
      if (!isDeepStrictEqual(await readLayout(tx), layout))
        throw new OvertakenError('the layout has changed');
    });
    for (const [table, { rowCount }] of Object.entries(spools)) archivedRows.inc({ table }, rowCount);
    return areAllRead && cursors.every(({ cutOffset }) => cutOffset === undefined);
  });
}
