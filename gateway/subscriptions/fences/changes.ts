import { ownedKey } from '../../../shared/config/change.ts';
import { type ConfigTransaction, takeSerial } from '../../../shared/database/change-config.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import { requireRoom, writeWithinQuotas } from '../../access/quotas/room.ts';
import { loadSubscriber, type Subscriber } from '../../access/subscribers/queries.ts';
import { notFound, Problem } from '../../http/problem.ts';
import type { Saved } from '../../http/saved.ts';
import { LARGE_BYTES } from '../../http/threads/threads.ts';
import { type Aside, changeConfigWithAsides } from '../../sync/asides.ts';
import type { Services } from '../../sync/services.ts';
import { adoptDraft, type Draft, dropDraft, writeDraft } from './drafts.ts';
import { type Grounds, groundsOf } from './grounds.ts';
import { type AcceptedFence, TASKS } from './tasks.ts';
import type { ShownFence } from './view.ts';

interface Stored {
  serial: number;
  digest: string;
  vertexCount: number | null;
}

async function findStored(db: Queryable, owner: string, id: string): Promise<Stored | undefined> {
  const [stored] = await db.query<Stored>(
    'SELECT serial, digest, vertex_count AS "vertexCount" FROM fences WHERE subscriber = $1 AND id = $2',
    [owner, id],
  );
  return stored;
}

async function requireRoomFor(
  db: Queryable,
  subscriber: Subscriber,
  { facts }: AcceptedFence,
  old: Stored | undefined,
): Promise<void> {
  if (!old) await requireRoom(db, subscriber, 'fences');
  await requireRoom(db, subscriber, 'fenceVertices', facts.vertexCount - (old?.vertexCount ?? 0));
}

/** The serial to draft a fence under before the lock is taken. None if it is small, or is stored already. */
async function serialToDraft(
  db: Queryable,
  subscriber: Subscriber,
  id: string,
  fence: AcceptedFence,
): Promise<{ serial: number; isNew: boolean } | undefined> {
  if (fence.body.length < LARGE_BYTES) return undefined;
  const old = await findStored(db, subscriber.id, id);
  if (old?.digest === fence.digest) return undefined;
  // So that what will be refused is not written first.
  await requireRoomFor(db, subscriber, fence, old);
  return { serial: old?.serial ?? (await takeSerial(db)), isNew: !old };
}

/** `bytes` is the request's body, as it came. */
export async function saveFence(
  { db, store, threads }: Pick<Services, 'db' | 'store' | 'threads'>,
  { id: owner, clientId }: { id: string; clientId: string },
  id: string,
  bytes: Uint8Array,
): Promise<Saved<ShownFence>> {
  const asker = await loadSubscriber(db, owner);
  const early = await groundsOf(db, store, asker.grants);
  return threads.inTurn(clientId, bytes.length + early.grants.length, async (inThread) => {
    const accept = (grounds: Grounds): Promise<AcceptedFence> =>
      inThread(TASKS, 'accept', { bytes, grounds });
    const accepted = await accept(early);
    const planned = await serialToDraft(db, asker, id, accepted);
    const draftIn = (tx: Queryable, serial: number): Promise<Draft> =>
      writeDraft(tx, { serial, subscriber: owner, id }, accepted);
    let ahead: Draft | undefined;

    const save = async (tx: ConfigTransaction, aside: Aside): Promise<Saved<ShownFence>> => {
      const subscriber = await loadSubscriber(tx, owner);
      const grounds = await groundsOf(tx, store, subscriber.grants);
      const fence =
        grounds.digest === early.digest ? accepted : await aside(grounds.digest, () => accept(grounds));
      const value = { id, body: fence.body, refusal: null, ...fence.facts };
      const old = await findStored(tx, owner, id);
      const isStored = old?.digest === fence.digest;
      // Another request may have stored or deleted the fence since it was drafted.
      if (ahead && (isStored || (old ? old.serial !== ahead.serial : !planned?.isNew))) {
        await dropDraft(tx, ahead);
        ahead = undefined;
      }
      if (isStored) {
        await tx.query('UPDATE fences SET refusal = NULL, judged_by = $3 WHERE subscriber = $1 AND id = $2', [
          owner,
          id,
          grounds.digest,
        ]);
        return { value, isNew: false };
      }
      await requireRoomFor(tx, subscriber, fence, old);
      const draft = ahead ?? (await draftIn(tx, old?.serial ?? (await tx.nextSerial())));
      const write = (): Promise<number> => adoptDraft(tx, draft, fence, grounds);
      // No subscription can name a new fence yet.
      const change = await (old
        ? writeWithinQuotas(
            tx,
            subscriber,
            { sums: ['unindexedTests', 'cooldownCover', 'broadcastCover'], fences: [id] },
            write,
          )
        : write());
      return { value, isNew: !old, change };
    };
    return changeConfigWithAsides(db, save, async (tx) => {
      ahead = planned && (await draftIn(tx, planned.serial));
    });
  });
}

export async function deleteFence(tx: ConfigTransaction, owner: string, id: string): Promise<number> {
  const [user] = await tx.query<{ id: string }>(
    'SELECT id FROM subscriptions WHERE subscriber = $1 AND $2 = ANY(fences) LIMIT 1',
    [owner, id],
  );
  if (user) throw new Problem('in-use', `the subscription "${user.id}" uses this fence`);
  const deleted = await tx.query('DELETE FROM fences WHERE subscriber = $1 AND id = $2 RETURNING id', [
    owner,
    id,
  ]);
  if (deleted.length === 0) throw notFound('fence', id);
  return tx.recordChange('fence', ownedKey(owner, id), null);
}
