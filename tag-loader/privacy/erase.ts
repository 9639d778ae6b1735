/** The last step of an erasure: it waits for the tag sets' jobs, and takes the subjects out of the archive and the other files. */
import { findAudience, selectAudiences, writeAudience } from '../../shared/audiences/rows.ts';
import { type ConfigTransaction, lastChangeNumber } from '../../shared/database/change-config.ts';
import { findInquiry, hasArchive, recordInquiry } from '../../shared/history/inquiry.ts';
import { InputError } from '../../shared/input-error.ts';
import { draftVersion, publishVersion, retireVersion } from '../../shared/jobs/stored-versions.ts';
import {
  decodeHistoryShard,
  encodeHistoryShard,
  type HistoryShard,
} from '../../shared/live-tags/history-shard.ts';
import { findLiveTag, selectLiveTags, writeLiveTag } from '../../shared/live-tags/rows.ts';
import type { Subscription } from '../../shared/model/subscription.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import { type KeyIndex, KeyIndexBuilder } from '../../shared/storage/key-index.ts';
import type { SubjectKey } from '../../shared/subject.ts';
import { openTagShard } from '../../shared/tags/open-tag-shard.ts';
import { shardFile } from '../../shared/tags/shard-format.ts';
import { encodeListShard } from '../audiences/build-list.ts';
import type { Claim } from '../claims.ts';
import type { LoadContext, Loaded } from '../load.ts';
import { ErasedSubjects } from './erased-subjects.ts';

const POLL_MS = 250;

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

async function eraseFromArchive(job: string, { db, signal }: LoadContext): Promise<void> {
  if (!(await hasArchive(db))) return;
  const { id } = await recordInquiry(db, 'erasure', { job });
  for (; ; await sleep(POLL_MS, signal)) {
    signal.throwIfAborted();
    const { state, error } = (await findInquiry(db, 'erasure', id)) ?? {
      state: 'failed',
      error: 'no archiver took it up',
    };
    if (state === 'succeeded') return;
    if (state === 'failed') throw new InputError(`the archive could not be cleared (${error}): erase again`);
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

export async function erase(job: Claim<'erasure'>, context: LoadContext): Promise<Loaded> {
  const { db, store, signal } = context;
  await awaitTagJobs(job.params.tagJobs, context);
  await eraseFromArchive(job.id, context);
  const erased = await ErasedSubjects.ofJob(job.id, context);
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
  return {
    result: { subjects: erased.texts.length, warnings: [] },
    async switchIn(tx) {
      for (const switchIn of switches) await switchIn(tx);
      const change = await lastChangeNumber(tx);
      // The attempt wrote nothing under its own key.
      await retireVersion(tx, context.version, change);
      // Old versions are otherwise kept for the archive's sake.
      await tx.query(
        "UPDATE stored_versions SET may_hold_erased = true WHERE state = 'retired' AND key NOT LIKE 'cells/%'",
      );
      return change;
    },
  };
}
