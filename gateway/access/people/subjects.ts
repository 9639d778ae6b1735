import { z } from 'zod';
import type { Queryable } from '../../../shared/database/database.ts';
import type { Source } from '../../../shared/model/source.ts';
import { compileNationalizer } from '../../../shared/sources/country-prefix.ts';
import { printable } from '../accounts/rotation.ts';

export const subjectText = z.string().trim().pipe(printable);

export const reason = z
  .string()
  .max(1000)
  .optional()
  .describe('For the audit log, such as a ticket. Do not name the person');

/** The subjects as given, and as each source would have them without their country prefix. */
export async function formsOf(db: Queryable, subjects: readonly string[]): Promise<string[]> {
  const sources = await db.query<{ body: Source }>('SELECT body FROM sources');
  // A number that an admin types may be spelled in any way, even if a source's are not.
  const prefixes = sources.flatMap(({ body }) => [body, { ...body, phoneSpelling: 'any' as const }]);
  const forms = prefixes.flatMap((prefix) => subjects.map(compileNationalizer(prefix)));
  return [...new Set([...subjects, ...forms])];
}
