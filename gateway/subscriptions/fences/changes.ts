import { auditState } from '../../../shared/audit/audit.ts';
import { type FenceConfig, ownedKey } from '../../../shared/config/change.ts';
import { appendToOutbox, type ConfigTransaction } from '../../../shared/database/change-config.ts';
import { requireRoom, writeWithinQuotas } from '../../access/quotas/room.ts';
import { loadSubscriber } from '../../access/subscribers/queries.ts';
import { joinBytes } from '../../http/json-bytes.ts';
import { notFound, Problem } from '../../http/problem.ts';
import type { Saved } from '../../http/saved.ts';
import { changeConfigWithAsides } from '../../sync/asides.ts';
import type { Services } from '../../sync/services.ts';
import { type Grounds, groundsOf } from './grounds.ts';
import { FACT_COLUMNS, factValues } from './recount.ts';
import { type AcceptedFence, TASKS } from './tasks.ts';
import type { ShownFence } from './view.ts';

/** Returns the change's number. */
async function writeFence(
  tx: ConfigTransaction,
  { serial, subscriber, id }: Pick<FenceConfig, 'serial' | 'subscriber' | 'id'>,
  { body, area, digest, graceSeconds, silenceSeconds, audited, facts }: AcceptedFence,
  grounds: Grounds,
): Promise<number> {
  const columns = `body, area, digest, grace_seconds, judged_by, refusal, ${FACT_COLUMNS}`;
  await tx.query(
    `INSERT INTO fences (subscriber, id, serial, ${columns})
     VALUES ($1, $2, $3, $4, $5, $6, $7, $8, NULL, $9, $10, $11, $12, $13)
     ON CONFLICT (subscriber, id) DO UPDATE SET (${columns}) = (${columns.replace(/\w+/g, 'excluded.$&')})`,
    [
      subscriber,
      id,
      serial,
      body,
      area,
      digest,
      graceSeconds,
      grounds.digest,
      ...factValues(facts, grounds.cells),
    ],
  );
  const key = ownedKey(subscriber, id);
  await auditState(tx, { kind: 'fence', key, subscriber }, audited);
  // The JSON of a `FenceConfig`, around that of its area.
  const config = [
    `${JSON.stringify({ serial, subscriber, id }).slice(0, -1)},"area":`,
    area,
    `,${JSON.stringify({ graceSeconds, silenceSeconds }).slice(1)}`,
  ];
  return appendToOutbox(tx, 'fence', key, joinBytes(config));
}

/** `bytes` is the request's body, as it came. */
export async function saveFence(
  { db, store, threads }: Pick<Services, 'db' | 'store' | 'threads'>,
  { id: owner, clientId }: { id: string; clientId: string },
  id: string,
  bytes: Uint8Array,
): Promise<Saved<ShownFence>> {
  const early = await groundsOf(db, store, (await loadSubscriber(db, owner)).grants);
  return threads.inTurn(clientId, bytes.length + early.grants.length, async (inThread) => {
    const accept = (grounds: Grounds): Promise<AcceptedFence> =>
      inThread(TASKS, 'accept', { bytes, grounds });
    const accepted = await accept(early);
    return changeConfigWithAsides(db, async (tx, aside) => {
      const subscriber = await loadSubscriber(tx, owner);
      const grounds = await groundsOf(tx, store, subscriber.grants);
      const fence =
        grounds.digest === early.digest ? accepted : await aside(grounds.digest, () => accept(grounds));
      const { body, facts } = fence;
      const value = { id, body, refusal: null, ...facts };
      const [old] = await tx.query<{ serial: number; digest: string; vertexCount: number | null }>(
        'SELECT serial, digest, vertex_count AS "vertexCount" FROM fences WHERE subscriber = $1 AND id = $2',
        [owner, id],
      );
      if (old?.digest === fence.digest) {
        await tx.query('UPDATE fences SET refusal = NULL, judged_by = $3 WHERE subscriber = $1 AND id = $2', [
          owner,
          id,
          grounds.digest,
        ]);
        return { value, isNew: false };
      }
      if (!old) await requireRoom(tx, subscriber, 'fences');
      await requireRoom(tx, subscriber, 'fenceVertices', facts.vertexCount - (old?.vertexCount ?? 0));
      const serial = old?.serial ?? (await tx.nextSerial());
      const write = (): Promise<number> => writeFence(tx, { serial, subscriber: owner, id }, fence, grounds);
      // No subscription can name a new fence yet.
      const change = await (old ? writeWithinQuotas(tx, subscriber, { fences: [id] }, write) : write());
      return { value, isNew: !old, change };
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
