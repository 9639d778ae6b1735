import type { Queryable } from '../../shared/database/database.ts';
import { InputError } from '../../shared/input-error.ts';
import type { JobRequest } from '../../shared/jobs/job.ts';
import { openHistoryShard } from '../../shared/live-tags/history-shard.ts';
import type { WindowTag } from '../../shared/live-tags/live-tag.ts';
import { findLiveTag, type LiveTagRow, writeLiveTag } from '../../shared/live-tags/rows.ts';
import type { Source } from '../../shared/model/source.ts';
import { storedShards, type TableStorage } from '../../shared/storage/shard-files.ts';
import { hasWholeShards } from '../../shared/storage/whole-files.ts';
import type { LoadContext, Loaded } from '../load.ts';
import { refuseLosses, shrinking } from '../shrinking.ts';
import { buildHistory } from './build-history.ts';

async function countSubjects(storage: TableStorage, directory: string): Promise<number> {
  if (!(await hasWholeShards(storage, directory))) return 0;
  let count = 0;
  for (const shard of storedShards(directory, storage)) {
    count += (await openHistoryShard(storage.store, directory, shard)).index.size;
  }
  return count;
}

/** The gateway checked the cut-over against one life of the tag, and it holds for that life alone. */
export async function loadHistory(
  { target, params }: JobRequest<'live-history'>,
  context: LoadContext,
): Promise<Loaded> {
  const { db, store, firstShardCount, withTable, version: directory, signal, onProgress } = context;
  const currentTag = async (tx: Queryable): Promise<LiveTagRow> => {
    const row = await findLiveTag(tx, target);
    if (row?.serial !== params.serial)
      throw new InputError('the live tag has been redefined or deleted since');
    return row;
  };
  const { body, history: replaced } = await currentTag(db);
  const tag = body as WindowTag;
  const [{ source }] = await db.query<{ source: Source }>(
    'SELECT body AS source FROM sources WHERE id = $1',
    [tag.source],
  );
  const result = await withTable((path) =>
    buildHistory(path, {
      ...params,
      tag,
      source,
      store,
      directory,
      firstShardCount,
      signal,
      onProgress,
    }),
  );
  if (replaced && !params.force) {
    const before = await countSubjects(context, replaced.directory);
    refuseLosses(shrinking('the history', 'subjects', before, result.subjects));
  }
  return {
    result,
    async switchIn(tx) {
      const old = await currentTag(tx);
      return writeLiveTag(tx, target, old, { ...old, history: { directory, untilMs: params.untilMs } });
    },
  };
}
