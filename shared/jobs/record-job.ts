import type { ConfigTransaction } from '../database/change-config.ts';
import type { JobKind, JobRequest } from './job.ts';

/** Under the config lock, serials commit in order, and no job slips past the deletion of its target. */
export async function recordJob<Kind extends JobKind>(
  tx: ConfigTransaction,
  { id, kind, target, params }: JobRequest<Kind>,
): Promise<void> {
  await tx.query('INSERT INTO jobs (id, serial, kind, target, params) VALUES ($1, $2, $3, $4, $5)', [
    id,
    await tx.nextSerial(),
    kind,
    target,
    JSON.stringify(params),
  ]);
}
