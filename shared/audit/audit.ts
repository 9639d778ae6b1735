/**
 * The audit log. An entry is written in the transaction of its change, so neither exists without the other.
 * What a thing was before is what its last entry left it as.
 */

import { createHash, createHmac } from 'node:crypto';
import type { Queryable } from '../database/database.ts';
import { unseal } from '../sealing/seal.ts';
import { type Actor, currentActor } from './actor.ts';

/** A larger value, such as a detailed fence, is recorded by its size and digest. */
const MAX_VALUE_BYTES = 64 * 1024;

const EVENT_ACTIONS = ['rotate', 'opt-out', 'opt-in', 'erase', 'look-up', 'redeliver', 'cancel'] as const;
export const AUDIT_ACTIONS = ['create', 'update', 'delete', ...EVENT_ACTIONS] as const;

export interface AuditTarget {
  kind: string;
  key: string;
  /** Whose it is. */
  subscriber?: string;
}

export interface AuditEvent extends AuditTarget {
  action: (typeof EVENT_ACTIONS)[number];
  detail?: object;
  /** Stored as keyed hashes: they can be searched for, and need no erasing. */
  subjects?: readonly string[];
}

/** The value as the log holds it. */
export function abridged(value: object): object {
  const text = JSON.stringify(value);
  const bytes = Buffer.byteLength(text);
  return bytes <= MAX_VALUE_BYTES
    ? value
    : { bytes, sha256: createHash('sha256').update(text).digest('hex') };
}

const storedForm = (value: object | null | undefined): string | null =>
  value ? JSON.stringify(abridged(value)) : null;

/** Records that the target is now `after`, or is deleted. It must hold no secret. Call it under the config lock. */
export function auditState(tx: Queryable, target: AuditTarget, after: object | null): Promise<void> {
  return auditStates(tx, { ...target, keys: [target.key] }, after);
}

/** As `auditState`, for several things of one kind. */
export async function auditStates(
  tx: Queryable,
  { kind, keys, subscriber }: Omit<AuditTarget, 'key'> & { keys: readonly string[] },
  after: object | null,
): Promise<void> {
  const { name, address } = currentActor();
  await tx.query(
    `INSERT INTO audit (actor, address, action, kind, key, subscriber, before, after)
     SELECT $1, $2, CASE WHEN $6::json IS NULL THEN 'delete' WHEN before IS NULL THEN 'create' ELSE 'update' END,
            $3, target, $5, before, $6
     FROM unnest($4::text[]) AS target LEFT JOIN LATERAL (
       SELECT after AS before FROM audit WHERE kind = $3 AND key = target AND action IN ('create', 'update', 'delete')
       ORDER BY number DESC LIMIT 1) AS last ON true`,
    [name, address, kind, keys, subscriber, storedForm(after)],
  );
}

export async function auditEvent(
  tx: Queryable,
  event: AuditEvent,
  actor: Actor = currentActor(),
): Promise<void> {
  const { action, kind, key, subscriber, detail, subjects } = event;
  await tx.query(
    'INSERT INTO audit (actor, address, action, kind, key, subscriber, after, subjects) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)',
    [
      actor.name,
      actor.address,
      action,
      kind,
      key,
      subscriber,
      storedForm(detail),
      subjects && (await auditHashesOf(tx, subjects)),
    ],
  );
}

export async function auditHashesOf(db: Queryable, subjects: readonly string[]): Promise<string[]> {
  const [{ sealed }] = await db.query<{ sealed: string }>('SELECT sealed_audit_key AS sealed FROM cluster');
  const key = unseal(sealed);
  return subjects.map((subject) => createHmac('sha256', key).update(subject).digest('hex').slice(0, 32));
}
