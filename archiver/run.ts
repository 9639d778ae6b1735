import { setMaxListeners } from 'node:events';
import { readShardCount } from '../shared/database/cluster.ts';
import { openDatabase } from '../shared/database/database.ts';
import { KafkaClient, ownKafkaConnection } from '../shared/kafka/client.ts';
import { keepRunning, retry, sleep } from '../shared/runtime/retry.ts';
import type { RoleContext } from '../shared/runtime/role.ts';
import type { ArchiverSettings } from '../shared/settings.ts';
import { openStorage } from '../shared/storage/open-store.ts';
import { removeAbandonedScratch } from '../shared/storage/scratch.ts';
import { scratchFolderOf } from '../shared/storage/store.ts';
import { answerInquiries, POLL_MS } from './answer-inquiries.ts';
import { archiveRound, mirrorPositions } from './archive/round.ts';
import { applyRetention, mergeSmallFiles } from './archive/upkeep.ts';
import type { ArchiverContext } from './context.ts';

const GROUP_ID = 'weir.archivers';
const SESSION_TIMEOUT_MS = 10_000;
/** The group's name for the one unit of all that is not a shard: subscribers' topics, and upkeep. */
const DUTIES = 'duties';

/** The group only spares double work: each commit checks for itself that it was first. */
async function archiveAndAnswer(context: ArchiverContext, onReady: () => void): Promise<void> {
  const { settings, db, kafka, shardCount, signal, log } = context;
  const share = { shards: new Set<number>(), hasDeliveries: false };
  kafka.joinGroup({
    groupId: GROUP_ID,
    sessionTimeoutMs: SESSION_TIMEOUT_MS,
    resources: () => ({ shards: shardCount, [DUTIES]: 1 }),
    onAssigned({ resource, partition }) {
      if (resource === DUTIES) share.hasDeliveries = true;
      else share.shards.add(partition);
    },
    async onRevoked({ resource, partition }) {
      if (resource === DUTIES) share.hasDeliveries = false;
      else share.shards.delete(partition);
    },
  });
  onReady();

  const reader = kafka.openReader({ maxWaitMs: 10 });
  const isAwaited = async (): Promise<boolean> =>
    (
      await db.query(
        "SELECT FROM inquiries WHERE state = 'running' AND awaits_archive AND heartbeat_at > now() - interval '5 seconds'",
      )
    ).length > 0;
  const keep = (what: string, loop: () => Promise<void>): Promise<void> =>
    keepRunning({ what, signal, log }, loop);
  await Promise.all([
    keep('archive', async () => {
      while (!signal.aborted) {
        const dueMs = Date.now() + settings.WEIR_ARCHIVE_INTERVAL_MS;
        if (!(await archiveRound(context, reader, share))) continue;
        do await sleep(POLL_MS, signal);
        while (!signal.aborted && Date.now() < dueMs && !(await isAwaited()));
      }
    }),
    keep('tend the archive', async () => {
      for (; !signal.aborted; await sleep(settings.WEIR_ARCHIVE_INTERVAL_MS, signal)) {
        await removeAbandonedScratch(context.scratchFolder);
        if (!share.hasDeliveries) continue;
        await mirrorPositions(context);
        await applyRetention(context);
        await mergeSmallFiles(context);
      }
    }),
    keep('answer inquiries', () => answerInquiries(context, 'prompt')),
    keep('answer inquiries', () => answerInquiries(context, 'long')),
  ]);
}

/** Any number may run at once. */
export async function runArchiver(
  settings: ArchiverSettings,
  { signal, log, ready }: RoleContext,
): Promise<void> {
  setMaxListeners(0, signal);
  const db = openDatabase(settings.WEIR_POSTGRES_URL);
  const kafka = new KafkaClient(ownKafkaConnection(settings), 'weir-archiver', log);
  const base = {
    settings,
    db,
    kafka,
    store: await openStorage(settings),
    scratchFolder: scratchFolderOf(settings),
    signal,
    log,
  };
  try {
    const context = await retry({ what: 'find the cluster', signal, log }, async () => {
      const found = { ...base, shardCount: await readShardCount(db) };
      // First, so that nothing is trimmed or forgotten from now on.
      await db.query('UPDATE cluster SET archive_days = $1', [settings.WEIR_ARCHIVE_DAYS]);
      await mirrorPositions(found);
      return found;
    });
    await archiveAndAnswer(context, ready);
  } finally {
    await kafka.close();
    await db.close();
  }
}
