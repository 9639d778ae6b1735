/**
 * A fence is stored in two steps of one transaction, as writing its megabytes can take seconds:
 *
 *     write the draft ──▶ take the config lock ──▶ adopt the draft
 *
 * A draft is the fence's row with no owner, and its change with a negative number. Nobody else sees either, and a
 * rollback removes both. Adopting it changes only their small columns, and PostgreSQL does not copy the large ones.
 */
import { auditState } from '../../../shared/audit/audit.ts';
import { type FenceConfig, ownedKey } from '../../../shared/config/change.ts';
import { type ConfigTransaction, requireFit, takingNumbers } from '../../../shared/database/change-config.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import { joinBytes } from '../../http/json-bytes.ts';
import type { Grounds } from './grounds.ts';
import { FACT_COLUMNS, factValues } from './recount.ts';
import type { AcceptedFence } from './tasks.ts';

type Named = Pick<FenceConfig, 'serial' | 'subscriber' | 'id'>;

export interface Draft extends Named {
  /** Its change's number and its row's id until it is adopted. No other transaction's draft has the same. */
  handle: number;
}

export async function writeDraft(
  tx: Queryable,
  { serial, subscriber, id }: Named,
  { body, area, digest, graceSeconds, silenceSeconds }: AcceptedFence,
): Promise<Draft> {
  // The JSON of a `FenceConfig`, around that of its area.
  const config = joinBytes([
    `${JSON.stringify({ serial, subscriber, id }).slice(0, -1)},"area":`,
    area,
    `,${JSON.stringify({ graceSeconds, silenceSeconds }).slice(1)}`,
  ]);
  requireFit('fence', config);
  const [{ handle }] = await tx.query<{ handle: number }>(
    "INSERT INTO outbox (number, kind, key, value) VALUES (-txid_current(), 'fence', $1, $2) RETURNING number AS handle",
    [ownedKey(subscriber, id), config],
  );
  await tx.query(
    "INSERT INTO fences (subscriber, id, serial, body, area, digest, grace_seconds) VALUES ('', $1, $2, $3, $4, $5, $6)",
    [handle, serial, body, area, digest, graceSeconds],
  );
  return { serial, subscriber, id, handle };
}

export async function dropDraft(tx: Queryable, { handle }: Draft): Promise<void> {
  await tx.query('DELETE FROM outbox WHERE number = $1', [handle]);
  await tx.query("DELETE FROM fences WHERE subscriber = '' AND id = $1", [handle]);
}

/** It takes the place of any fence of its name. Returns the change's number. */
export async function adoptDraft(
  tx: ConfigTransaction,
  { subscriber, id, handle }: Draft,
  { audited, facts }: AcceptedFence,
  grounds: Grounds,
): Promise<number> {
  await tx.query('DELETE FROM fences WHERE subscriber = $1 AND id = $2', [subscriber, id]);
  await tx.query(
    `UPDATE fences SET (subscriber, id, judged_by, ${FACT_COLUMNS}) = ($2, $3, $4, $5, $6, $7, $8, $9)
     WHERE subscriber = '' AND id = $1`,
    [handle, subscriber, id, grounds.digest, ...factValues(facts, grounds.cells)],
  );
  await auditState(tx, { kind: 'fence', key: ownedKey(subscriber, id), subscriber }, audited);
  const [{ number }] = await tx.query<{ number: number }>(
    `WITH ${takingNumbers('1')} UPDATE outbox SET number = last_change FROM counter WHERE number = $1 RETURNING number`,
    [handle],
  );
  return number;
}
