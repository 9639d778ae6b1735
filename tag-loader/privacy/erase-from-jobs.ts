import type { Queryable } from '../../shared/database/database.ts';
import type { JobResult } from '../../shared/jobs/job.ts';
import { Erasures } from '../../shared/privacy/erasures.ts';

const REPLACEMENT = 'this message named someone who has since been erased';

/** The error or the warnings of a load may quote rows of its table. */
export async function eraseFromJobMessages(db: Queryable, subjects: readonly string[]): Promise<void> {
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
}
