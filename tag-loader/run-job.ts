import type { Logger } from 'pino';
import { actAs } from '../shared/audit/actor.ts';
import { readLayout } from '../shared/database/cluster.ts';
import { type Database, DatabaseUnavailableError } from '../shared/database/database.ts';
import { InputError } from '../shared/input-error.ts';
import { uploadOf } from '../shared/jobs/job.ts';
import {
  draftVersion,
  publishVersion,
  removeDeadDrafts,
  removeIfUnlisted,
} from '../shared/jobs/stored-versions.ts';
import type { KafkaClient } from '../shared/kafka/client.ts';
import { sleep } from '../shared/runtime/retry.ts';
import { withScratch } from '../shared/storage/scratch.ts';
import type { Store } from '../shared/storage/store.ts';
import { isPartsArchive, unpackParts } from '../shared/tables/parts-archive.ts';
import { withdrawDeadStages } from '../shared/tags/staging.ts';
import { loadList } from './audiences/load-list.ts';
import { loadCells } from './cells/load-cells.ts';
import { beat, type Claim, claimJob, fail, markApplied, release } from './claims.ts';
import { loadHistory } from './live-tags/load-history.ts';
import type { LoadContext, Loaded } from './load.ts';
import { loadTagSet } from './load-tag-set.ts';
import { changePatiently } from './patient-change.ts';
import { erase } from './privacy/erase.ts';
import { loadOptOutList } from './privacy/load-opt-out-list.ts';

const HEARTBEAT_MS = 1000;
/** A table that kills every loader must not hold up its set for good. */
const MAX_FAILURES = 5;

export interface Loader {
  db: Database;
  store: Store;
  kafka: KafkaClient;
  scratchFolder: string;
  log: Logger;
  signal: AbortSignal;
  isAlone?: LoadContext['isAlone'];
}

/** The job was cancelled, or another loader has it. */
class AttemptOverError extends Error {}

function load(claim: Claim, context: LoadContext): Promise<Loaded> {
  if (claim.kind === 'audience') return loadList(claim as Claim<'audience'>, context);
  if (claim.kind === 'opt-out-list') return loadOptOutList(claim as Claim<'opt-out-list'>, context);
  if (claim.kind === 'erasure') return erase(claim as Claim<'erasure'>, context);
  if (claim.kind === 'live-history') return loadHistory(claim as Claim<'live-history'>, context);
  return claim.kind === 'cells'
    ? loadCells(claim as Claim<'cells'>, context)
    : loadTagSet(claim as Claim<'tag-set'>, context);
}

function apply(loader: Loader, claim: Claim, version: string, loaded: Loaded): Promise<void> {
  return changePatiently(loader, 'put a table in force', async (tx) => {
    // This locks the job's row, so that it cannot be claimed or cancelled until the commit.
    if (!(await beat(tx, claim, 1))) throw new AttemptOverError();
    await publishVersion(tx, version);
    await markApplied(tx, claim, await loaded.switchIn(tx), loaded.result);
  });
}

function tableLender(
  { store, scratchFolder }: Loader,
  id: string,
  signal: AbortSignal,
): LoadContext['withTable'] {
  return (use) =>
    store.withLocalFile(uploadOf(id), async (path) => {
      if (!(await isPartsArchive(path))) return use(path);
      return withScratch(scratchFolder, async (folder) => {
        await unpackParts(path, folder, signal);
        return use(folder);
      });
    });
}

async function attempt(
  loader: Loader,
  claim: Claim,
  version: string,
  firstShardCount: number,
): Promise<void> {
  const { db } = loader;
  const over = new AbortController();
  const stop = (): void => over.abort();
  loader.signal.addEventListener('abort', stop);
  const { signal } = over;
  let progress = 0;
  const heartbeat = (async () => {
    while (!signal.aborted) {
      const isOurs = await beat(db, claim, progress).catch(() => true);
      if (!isOurs || loader.signal.aborted) over.abort(new AttemptOverError());
      await sleep(HEARTBEAT_MS, signal);
    }
  })();
  const onProgress = (fraction: number): void => {
    progress = fraction;
  };
  try {
    const withTable = tableLender(loader, claim.id, signal);
    const loaded = await load(claim, { ...loader, withTable, version, firstShardCount, signal, onProgress });
    await apply(loader, claim, version, loaded);
  } finally {
    loader.signal.removeEventListener('abort', stop);
    stop();
    await heartbeat;
  }
}

/** Returns whether the job is finished. */
async function settleFailure({ db, log, signal }: Loader, claim: Claim, error: unknown): Promise<boolean> {
  if (error instanceof InputError) {
    // Not the message, which can hold a subject.
    log.info({ job: claim.id }, 'refused a table');
    return fail(db, claim, error.message);
  }
  const isFault = !(
    signal.aborted ||
    error instanceof AttemptOverError ||
    error instanceof DatabaseUnavailableError
  );
  if (isFault) log.error({ job: claim.id, err: error }, 'a load failed');
  const failures = claim.failures + Number(isFault);
  if (failures >= MAX_FAILURES)
    return fail(db, claim, `the loader failed ${failures} times; last with ${error}`);
  await release(db, claim, failures);
  return false;
}

/** Makes one attempt at a job, if it is due. Wherever this stops, the job is finished or falls due again. */
export async function runJob(loader: Loader, id: string): Promise<void> {
  const { db, store, log } = loader;
  const claim = loader.signal.aborted ? undefined : await claimJob(db, id);
  if (!claim) return;
  // The attempt keeps to this count even if the cluster grows meanwhile, as any later shard can read its files.
  const { shardCount, firstShardCount } = await readLayout(db);
  const version = await draftVersion(db, claim.kind, claim, claim.kind === 'cells' ? {} : { shardCount });
  let isFinished = true;
  try {
    if (claim.failures >= MAX_FAILURES) {
      throw new InputError(`the loader stopped ${claim.failures} times on this table: its log may say why`);
    }
    await actAs(claim.actor, () => attempt(loader, claim, version, firstShardCount));
    log.info({ job: id, kind: claim.kind, target: claim.target }, 'loaded a table');
  } catch (error) {
    isFinished = await settleFailure(loader, claim, error);
  }
  if (isFinished) await store.remove(uploadOf(id));
  await withdrawDeadStages(db);
  await removeDeadDrafts(db, store);
  await removeIfUnlisted(db, store, version);
}
