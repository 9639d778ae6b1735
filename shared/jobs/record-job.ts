import { currentActor } from '../audit/actor.ts';
import { auditState } from '../audit/audit.ts';
import type { ConfigTransaction } from '../database/change-config.ts';
import type { JobKind, JobRequest, ReshardRequest } from './job.ts';

/** Under the config lock, serials commit in order, and no job slips past the deletion of its target. */
export async function recordJob<Kind extends JobKind>(
  tx: ConfigTransaction,
  { id, kind, target, params }: JobRequest<Kind> | ReshardRequest,
): Promise<void> {
  const [{ subscriber }] = await tx.query<{ subscriber: string | undefined }>(
    'INSERT INTO jobs (id, serial, kind, target, params, actor) VALUES ($1, $2, $3, $4, $5, $6) RETURNING subscriber',
    [id, await tx.nextSerial(), kind, target, JSON.stringify(params), JSON.stringify(currentActor())],
  );
  await auditState(tx, { kind: 'job', key: id, subscriber }, { kind, target, params });
}
