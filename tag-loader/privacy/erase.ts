/** The last step of an erasure: it waits for the tag sets' jobs, and takes the subjects out of the archive and the other files. */
import { findAudience, selectAudiences, writeAudience } from '../../shared/audiences/rows.ts';
import { type ConfigTransaction, lastChangeNumber } from '../../shared/database/change-config.ts';
import { InputError } from '../../shared/input-error.ts';
import { uploadOf } from '../../shared/jobs/job.ts';
import { removeRemnantsOfPeople } from '../../shared/jobs/storage-folders.ts';
import { draftVersion, publishVersion, retireVersion } from '../../shared/jobs/stored-versions.ts';
import {
  decodeHistoryShard,
  encodeHistoryShard,
  type HistoryShard,
} from '../../shared/live-tags/history-shard.ts';
import { findLiveTag, selectLiveTags, writeLiveTag } from '../../shared/live-tags/rows.ts';
import type { Subscription } from '../../shared/model/subscription.ts';
import { ERASURE_TARGETS } from '../../shared/privacy/erasure-jobs.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import { type KeyIndex, KeyIndexBuilder } from '../../shared/storage/key-index.ts';
import type { SubjectKey } from '../../shared/subject.ts';
import { openTagShard } from '../../shared/tags/open-tag-shard.ts';
import { shardFile } from '../../shared/tags/shard-format.ts';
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
  open(shard: number): Promise<Shard>;
  encode(old: Shard, kept: { index: KeyIndex; rows: number[] }, shard: number): Buffer;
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
async function listTables(
  { db, store }: LoadContext,
  shardCount: number,
): Promise<Table<{ index: KeyIndex }>[]> {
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
        open: (shard) => openTagShard(store, { directory, tags: [] }, shard),
        encode: (_old, { index }, shard) => encodeListShard(index, shard, shardCount),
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
      open: async (shard) => decodeHistoryShard(await store.read(shardFile(history.directory, shard))),
      encode(old, { index, rows }) {
        const starts = new Uint32Array(rows.length + 1);
        for (const [at, row] of rows.entries())
          starts[at + 1] = starts[at] + old.starts[row + 1] - old.starts[row];
        const [days, values] = [new Int32Array(starts[rows.length]), new Float64Array(starts[rows.length])];
        for (const [at, row] of rows.entries()) {
          days.set(old.days.subarray(old.starts[row], old.starts[row + 1]), starts[at]);
          values.set(old.values.subarray(old.starts[row], old.starts[row + 1]), starts[at]);
        }
        return encodeHistoryShard({ index, starts, days, values });
      },
      async replace(tx, directory) {
        const tag = await findLiveTag(tx, name);
        if (tag?.history?.directory !== history.directory) return false;
        await writeLiveTag(tx, name, tag, { ...tag, history: { ...history, directory } });
        return true;
      },
    };
  });
}

function without(index: KeyIndex, erased: ReadonlySet<SubjectKey>): { index: KeyIndex; rows: number[] } {
  const builder = new KeyIndexBuilder(index.size);
  const rows: number[] = [];
  for (let row = 0; row < index.size; row++) {
    if (!erased.has(index.keyAt(row))) rows[builder.add(index.keyAt(row))] = row;
  }
  return { index: builder.finish(), rows };
}

/** Rewrites the lists and histories that hold any of the subjects. */
async function eraseFromTables(
  job: Claim<'erasure'>,
  erased: ErasedSubjects,
  context: LoadContext,
): Promise<void> {
  const { db, store, signal } = context;
  const tables: Table<{ index: KeyIndex }>[] = [
    ...(await listTables(context, erased.shardCount)),
    ...(await historyTables(context)),
  ];
  const switches: ((tx: ConfigTransaction) => Promise<void>)[] = [];
  for (const table of tables) {
    const found = await erased.foundIn(table.open);
    if (found.size === 0) continue;
    const directory = await draftVersion(db, job.kind, job, switches.length);
    for (let shard = 0; shard < erased.shardCount; shard++) {
      signal.throwIfAborted();
      const old = await table.open(shard);
      await store.put(shardFile(directory, shard), table.encode(old, without(old.index, found), shard));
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
    await awaitShards(context, erased.shardCount, await lastChangeNumber(context.db));
    await eraseFromArchive(job.id, context);
    await awaitUnfinished(context, 'jobs', ['audience', 'live-history']);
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
