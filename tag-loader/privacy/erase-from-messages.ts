import type { Queryable } from '../../shared/database/database.ts';
import type { JobResult } from '../../shared/jobs/job.ts';
import { Erasures } from '../../shared/privacy/erasures.ts';

const REPLACEMENT = 'this message named someone who has since been erased';

/** The error or the warnings of a load may quote rows of its table, and an alert may give an example from a feed. */
export async function eraseFromMessages(db: Queryable, subjects: readonly string[]): Promise<void> {
  const erasures = Erasures.of(subjects);
  const cleared = (message: string): string => (erasures.areNamedIn(message) ? REPLACEMENT : message);
  const jobs = await db.query<{ id: string; error: string | null; result: JobResult | null }>(
    'SELECT id, error, result FROM jobs WHERE error IS NOT NULL OR result::text NOT LIKE \'%"warnings":[]%\'',
  );
  for (const { id, error, result } of jobs) {
    if (![error ?? '', ...(result?.warnings ?? [])].some((message) => erasures.areNamedIn(message))) continue;
    await db.query('UPDATE jobs SET error = $2, result = $3 WHERE id = $1', [
      id,
      error && JSON.stringify(cleared(error)),
      result && JSON.stringify({ ...result, warnings: result.warnings.map(cleared) }),
    ]);
  }
  const alerts = await db.query<{ number: number; message: string }>('SELECT number, message FROM alerts');
  await db.query('UPDATE alerts SET message = $2 WHERE number = ANY($1)', [
    alerts.filter(({ message }) => erasures.areNamedIn(message)).map(({ number }) => number),
    REPLACEMENT,
  ]);
}
