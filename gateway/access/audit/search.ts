import { z } from 'zod';
import { AUDIT_ACTIONS, auditHashesOf } from '../../../shared/audit/audit.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import { id, instant } from '../../../shared/model/primitives.ts';
import { printable } from '../accounts/rotation.ts';
import { formsOf } from '../people/subjects.ts';

export const auditFilter = {
  actor: printable.optional().describe('A client id, or `weir`'),
  action: z.enum(AUDIT_ACTIONS).optional(),
  kind: printable.optional().describe('Such as `subscription`'),
  key: printable.optional().describe('Such as `shop/lake-visitors`'),
  subscriber: id.optional(),
  from: instant.optional(),
  to: instant.optional().describe('Exclusive'),
};
export type AuditFilter = z.infer<z.ZodObject<typeof auditFilter>> & { subject?: string };

export const entryView = z.object({
  id: z.string(),
  at: z.iso.datetime(),
  actor: z.string(),
  address: z.string().nullable(),
  action: z.enum(AUDIT_ACTIONS),
  kind: z.string(),
  key: z.string(),
  subscriber: z.string().nullable(),
  before: z.unknown(),
  after: z.unknown(),
  subjectCount: z.int().describe('How many subjects it names. They can be searched for, but not read'),
});
export type Entry = z.infer<typeof entryView>;

/** Newest first. */
export async function searchAudit(
  db: Queryable,
  filter: AuditFilter,
  beforeId: string,
  limit: number,
): Promise<Entry[]> {
  const hashes =
    filter.subject === undefined ? undefined : await auditHashesOf(db, await formsOf(db, [filter.subject]));
  const tests = Object.entries({
    'number <': beforeId || undefined,
    'actor =': filter.actor,
    'action =': filter.action,
    'kind =': filter.kind,
    'key =': filter.key,
    'subscriber =': filter.subscriber,
    'at >=': filter.from && new Date(filter.from),
    'at <': filter.to && new Date(filter.to),
    'subjects &&': hashes,
  }).filter(([, value]) => value !== undefined);
  const rows = await db.query<Omit<Entry, 'at'> & { at: Date }>(
    `SELECT number::text AS id, at, actor, address, action, kind, key, subscriber, before, after,
            coalesce(cardinality(subjects), 0) AS "subjectCount"
     FROM audit WHERE true ${tests.map(([test], index) => `AND ${test} $${index + 2}`).join(' ')}
     ORDER BY number DESC LIMIT $1`,
    [limit, ...tests.map(([, value]) => value)],
  );
  return rows.map((row) => ({ ...row, at: row.at.toISOString() }));
}
