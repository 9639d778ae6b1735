/** The last step of an erasure: it waits for the tag sets' jobs, and takes the subjects out of the archive and the other files. */

import { findAudience, selectAudiences, writeAudience } from '../../shared/audiences/rows.ts';
import { type ConfigTransaction, lastChangeNumber } from '../../shared/database/change-config.ts';
import { InputError } from '../../shared/input-error.ts';
import { uploadOf } from '../../shared/jobs/job.ts';
import { removeRemnantsOfPeople } from '../../shared/jobs/storage-folders.ts';
import { draftVersion, publishVersion, retireVersion } from '../../shared/jobs/stored-versions.ts';
import type { ShardId } from '../../shared/layout.ts';
import {
  encodeHistoryShard,
  type HistoryShard,
  openHistoryShard,
  pickHistory,
} from '../../shared/live-tags/history-shard.ts';
import { findLiveTag, selectLiveTags, writeLiveTag } from '../../shared/live-tags/rows.ts';
import type { Subscription } from '../../shared/model/subscription.ts';
import { ERASURE_TARGETS } from '../../shared/privacy/erasure-jobs.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import type { KeyIndex } from '../../shared/storage/key-index.ts';
import { type PickedRows, pickRows } from '../../shared/storage/pick-rows.ts';
import { shardFile, storedShards } from '../../shared/storage/shard-files.ts';
import { openTagShard } from '../../shared/tags/open-tag-shard.ts';
import { encodeListShard } from '../audiences/build-list.ts';
import { beat, type Claim } from '../claims.ts';
import type { LoadContext, Loaded } from '../load.ts';
import { changePatiently } from '../patient-change.ts';
import { awaitShards, awaitUnfinished, POLL_MS } from './await-others.ts';
import { eraseFromArchive } from './erase-from-archive.ts';
import { eraseFromMessages } from './erase-from-messages.ts';
import { ErasedSubjects } from './erased-subjects.ts';

/** A sharded table of subjects. One that was replaced meanwhile is its owner's newer word, and is left. */
interface Table<Shard extends { index: KeyIndex }> {
  directory: string;
  open(shard: ShardId): Promise<Shard>;
  encode(old: Shard, kept: PickedRows, shard: ShardId): Promise<Buffer>;
  /** Returns false if the table is no longer in force. */
  replace(tx: ConfigTransaction, directory: string, removedCount: number): Promise<boolean>;
}

async function awaitTagJobs(ids: readonly string[], { db, signal }: LoadContext): Promise<void> {
  for (; ; await sleep(POLL_MS, signal)) {
    signal.throwIfAborted();
    const jobs = await db.query<{ state: string; target: string }>(
      'SELECT state, target FROM jobs WHERE id = ANY($1)',
      [ids],
    );
    if (jobs.some(({ state }) => state === 'queued' || state === 'running')) continue;
    if (jobs.filter(({ state }) => state === 'applied').length === ids.length) return;
    throw new InputError(
      "a tag set's part of this erasure failed or was cancelled: see its job, and erase again",
    );
  }
}

/** A list that a subscription excludes keeps its subjects: forgetting one would let it in. */
async function listTables({ db, store }: LoadContext): Promise<Table<{ index: KeyIndex }>[]> {
  const users = await db.query<{ subscriber: string; body: Subscription }>(
    'SELECT subscriber, body FROM subscriptions',
  );
  const exclusions = new Set(
    users.map(({ subscriber, body }) => `${subscriber}/${body.excludeAudience ?? ''}`),
  );
  return (await selectAudiences(db, 'directory IS NOT NULL')).flatMap(
    ({ subscriber, id, directory, listed }) => {
      if (directory === null || exclusions.has(`${subscriber}/${id}`)) return [];
      return {
        directory,
        open: (shard) => openTagShard(store, directory, shard),
        encode: async (_old, { index }, shard) => encodeListShard(index, shard.index, shard.shardCount),
        async replace(tx, next, removedCount) {
          if ((await findAudience(tx, subscriber, id))?.directory !== directory) return false;
          await writeAudience(tx, subscriber, id, {
            body: null,
            directory: next,
            listed: listed - removedCount,
          });
          return true;
        },
      };
    },
  );
}

async function historyTables({ db, store }: LoadContext): Promise<Table<HistoryShard>[]> {
  return (await selectLiveTags(db, 'history IS NOT NULL')).flatMap(({ name, history }) => {
    if (history === null) return [];
    return {
      directory: history.directory,
      open: (shard) => openHistoryShard(store, history.directory, shard),
      encode: async (old, kept) => encodeHistoryShard(await pickHistory([old], kept)),
      async replace(tx, directory) {
        const tag = await findLiveTag(tx, name);
        if (tag?.history?.directory !== history.directory) return false;
        await writeLiveTag(tx, name, tag, { ...tag, history: { ...history, directory } });
        return true;
      },
    };
  });
}

/** Rewrites the lists and histories that hold any of the subjects, each for as many shards as it was cut for. */
async function eraseFromTables(
  job: Claim<'erasure'>,
  erased: ErasedSubjects,
  context: LoadContext,
): Promise<void> {
  const { db, store, signal } = context;
  const tables: Table<{ index: KeyIndex }>[] = [
    ...(await listTables(context)),
    ...(await historyTables(context)),
  ];
  const switches: ((tx: ConfigTransaction) => Promise<void>)[] = [];
  for (const table of tables) {
    const found = await erased.foundIn(table.directory, table.open);
    if (found.size === 0) continue;
    const shards = storedShards(table.directory, context);
    const directory = await draftVersion(db, job.kind, job, {
      part: switches.length,
      shardCount: shards.length,
    });
    for (const shard of shards) {
      signal.throwIfAborted();
      const old = await table.open(shard);
      const kept = await pickRows([old.index], (keys, row) => !found.has(keys.keyAt(row)));
      await store.put(shardFile(directory, shard.index), await table.encode(old, kept, shard));
    }
    switches.push(async (tx) => {
      if (await table.replace(tx, directory, found.size)) await publishVersion(tx, directory);
    });
  }
  await changePatiently(context, 'put erased tables in force', async (tx) => {
    // The drafts of an attempt that is over may have been removed.
    if (!(await beat(tx, job, 1))) throw new InputError('the erasure was cancelled');
    for (const switchIn of switches) await switchIn(tx);
    // Old versions are otherwise kept for the archive's sake.
    await tx.query(
      "UPDATE stored_versions SET may_hold_erased = true WHERE state = 'retired' AND key NOT LIKE 'cells/%'",
    );
  });
}

/** Replaced files go some minutes later, when nobody is told of a refusal. So storage is asked now whether they can. */
async function requireRemovable(job: string, { db, store }: LoadContext): Promise<void> {
  const due = await db.query<{ key: string }>(
    `SELECT key || '/' AS key FROM stored_versions WHERE state = 'retired' AND may_hold_erased
     UNION ALL SELECT key FROM archive_files WHERE state = 'retired'`,
  );
  await removeRemnantsOfPeople(store, [uploadOf(job), ...due.map(({ key }) => key)]).catch(
    (error: unknown) => {
      if (!(error instanceof InputError)) throw error;
      throw new InputError(
        `storage will keep copies of the subjects: ${error.message}. Erase again once that is mended`,
      );
    },
  );
}

export async function erase(job: Claim<'erasure'>, context: LoadContext): Promise<Loaded> {
  await awaitTagJobs(job.params.tagJobs, context);
  const erased = await ErasedSubjects.ofJob(job.id, context);
  // The restored tables are cleared while no role runs. The job for the restored archive then does all of this.
  const hasRoles = job.target !== ERASURE_TARGETS.restoredTables;
  if (hasRoles) {
    await awaitShards(context, await lastChangeNumber(context.db));
    await eraseFromArchive(job.id, context);
    await awaitUnfinished(context, ['audience', 'live-history']);
  }
  await eraseFromTables(job, erased, context);
  await eraseFromMessages(context.db, erased.texts);
  if (hasRoles) await requireRemovable(job.id, context);
  return {
    result: { subjects: erased.texts.length, warnings: [] },
    async switchIn(tx) {
      const change = await lastChangeNumber(tx);
      // The attempt wrote nothing under its own key.
      await retireVersion(tx, context.version, change);
      return change;
    },
  };
}
