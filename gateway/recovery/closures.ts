/** What an admin closed after a backup stays closed: going back must not let anyone in again. */
import { auditState } from '../../shared/audit/audit.ts';
import type { Change } from '../../shared/config/change.ts';
import type { ConfigTransaction } from '../../shared/database/change-config.ts';
import { readShardCount } from '../../shared/database/cluster.ts';
import { type OptOutList, writeOptOutList } from '../../shared/privacy/opt-out-list.ts';
import { openTagShard } from '../../shared/tags/open-tag-shard.ts';
import { shardFile } from '../../shared/tags/shard-format.ts';
import { deliveryTopicPrefix } from '../../shared/topics.ts';
import type { Services } from '../services.ts';
import { bodyOf, type Subscriber } from '../subscribers/model.ts';
import { selectSubscribers } from '../subscribers/queries.ts';
import { isStored } from './missing-files.ts';

type Servers = Pick<Services, 'db' | 'kafka' | 'store'>;

export interface Closures {
  /** Suspended or deleted since. The config does not tell of a suspension, but Kafka lets nobody read their topics. */
  shutOut: Subscriber[];
  /** An opt-out list that was uploaded since. It is lost if storage has gone back too. */
  newerList: OptOutList | 'lost' | undefined;
}

const lastListIn = (changes: readonly Change[]): Extract<Change, { kind: 'opt-out-list' }> | undefined =>
  changes.findLast((change) => change.kind === 'opt-out-list');

async function readList({ db, store }: Servers, directory: string): Promise<OptOutList | 'lost'> {
  if (!(await isStored(store, shardFile(directory, 0)))) return 'lost';
  const shardCount = await readShardCount(db);
  let subjects = 0;
  for (let shard = 0; shard < shardCount; shard++)
    subjects += (await openTagShard(store, { directory, tags: [] }, shard)).index.size;
  return { directory, subjects };
}

export async function findClosures(
  servers: Servers,
  stored: readonly Change[],
  published: readonly Change[],
  fork: number,
): Promise<Closures> {
  const { db, kafka } = servers;
  const acls = await kafka.admin.listAcls({ resourceType: 'topic', pattern: 'prefixed', operation: 'read' });
  const readable = new Set(acls.map(({ name }) => name));
  const open = await selectSubscribers(db, 'NOT suspended ORDER BY id');
  const [own, inKafka] = [lastListIn(stored), lastListIn(published)];
  // The database's own changes from the fork on were made after it was restored, so they are the newest of all.
  const newer = inKafka && inKafka.number >= fork && (own?.number ?? 0) < fork ? inKafka.value : null;
  return {
    shutOut: open.filter(({ id }) => !readable.has(deliveryTopicPrefix(id))),
    newerList: newer ? await readList(servers, newer.directory) : undefined,
  };
}

function describeList(list: Closures['newerList']): string[] {
  if (list === undefined) return [];
  return list === 'lost'
    ? ['LOSE    the newer opt-out list, which is not in storage']
    : [`keep    the newer opt-out list, of ${list.subjects} subjects`];
}

export function describeClosures({ shutOut, newerList }: Closures): string[] {
  return [
    ...describeList(newerList),
    ...shutOut.map(({ id }) => `suspend subscriber ${id}, which was suspended or deleted since`),
  ];
}

export async function keepClosed(tx: ConfigTransaction, { shutOut, newerList }: Closures): Promise<void> {
  for (const subscriber of shutOut) {
    const { id } = subscriber;
    await tx.query('UPDATE subscribers SET suspended = true WHERE id = $1', [id]);
    const target = { kind: 'subscriber', key: id, subscriber: id };
    await auditState(tx, target, { ...bodyOf(subscriber), suspended: true });
  }
  if (typeof newerList !== 'object') return;
  // Its job is unknown, or was still running at the backup. Only a draft needs to name one.
  await tx.query(
    `INSERT INTO stored_versions (key, job, attempt, state) VALUES ($1, '', 0, 'live')
     ON CONFLICT (key) DO UPDATE SET state = 'live'`,
    [newerList.directory],
  );
  await writeOptOutList(tx, newerList);
}
