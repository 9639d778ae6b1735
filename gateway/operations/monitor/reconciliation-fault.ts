import type { Queryable } from '../../../shared/database/database.ts';
import type { Fault } from '../alerts/alert.ts';

const MIN_AGREEMENT = 0.999;

/**
 * What the `reconciliation` alert has to say, if anything. One that judged nothing neither clears a disagreement
 * nor stands for an agreement. It has a target of its own, so that its alert cannot swallow a disagreement's.
 */
export async function findReconciliationFault(db: Queryable): Promise<Fault | undefined> {
  const fault = (target: string, message: string): Fault => ({ code: 'reconciliation', target, message });
  type Row = { id: string; error: string | null; agreement: number | null; skipped: number; reason: string };
  const latest = async (where: string): Promise<Row | undefined> =>
    (
      await db.query<Row>(
        `SELECT id, error, result -> 'agreement' AS agreement, json_array_length(result -> 'skipped') AS skipped, result #>> '{skipped,0,reason}' AS reason
         FROM (SELECT * FROM inquiries WHERE kind = 'reconciliation' AND state IN ('succeeded', 'failed') ORDER BY finished_at DESC OFFSET 0) finished
         WHERE ${where} LIMIT 1`,
      )
    )[0];
  const last = await latest('true');
  if (last === undefined) return undefined;
  const judged = last.agreement === null ? await latest("result ->> 'agreement' IS NOT NULL") : last;
  if (judged && judged.agreement !== null && judged.agreement < MIN_AGREEMENT)
    return fault(
      'reconciliation',
      `Reconciliation ${judged.id} agrees on only ${(Math.floor(judged.agreement * 1e4) / 100).toFixed(2)}% of matches`,
    );
  if (last.error !== null)
    return fault('reconciliation/unjudged', `Reconciliation ${last.id} failed: ${last.error}`);
  if (last.agreement === null && last.skipped > 0)
    return fault(
      'reconciliation/unjudged',
      `Reconciliation ${last.id} judged no match. It skipped ${last.skipped} of its subscriptions, the first because ${last.reason}`,
    );
  return undefined;
}
