import { z } from 'zod';
import { memberFile, readMembers } from '../../../shared/audiences/member-file.ts';
import { ownedKey } from '../../../shared/config/change.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import { sleep } from '../../../shared/runtime/retry.ts';
import { withoutErasedSinceUpload } from '../../access/people/erased.ts';
import { optedOutAmong } from '../../access/people/opt-outs.ts';
import type { Page } from '../../http/paging.ts';
import { notFound, Problem } from '../../http/problem.ts';
import type { Services } from '../../sync/services.ts';
import { askAbout } from './view.ts';

const WAIT_MS = 10_000;
const POLL_MS = 100;

export const memberQuery = z.strictObject({
  limit: z.coerce.number().int().min(1).max(100_000).default(1000),
  cursor: z
    .string()
    .regex(/^([\w-]{32}\.\d{1,15})?$/, 'must be the "next" of an earlier page')
    .default('')
    .describe('The `next` of the page before'),
});

/** Asks the loaders for the list, or keeps it from expiring, and says whether it is in storage. */
async function isExported(db: Queryable, basis: string): Promise<boolean> {
  const [{ state }] = await db.query<{ state: string }>(
    `INSERT INTO audience_exports (basis) VALUES ($1)
     ON CONFLICT (basis) DO UPDATE SET asked_at = now() RETURNING state`,
    [basis],
  );
  return state === 'ready';
}

/** Undefined while a loader is still listing them. The pages that one cursor leads through are of one instant. */
export async function pageOfMembers(
  services: Pick<Services, 'signal' | 'db' | 'store'>,
  owner: string,
  id: string,
  { cursor, limit }: z.infer<typeof memberQuery>,
): Promise<Page<string> | undefined> {
  const { db, store, signal } = services;
  const [asked] = await askAbout(services, owner, 'id = $2', [id]);
  if (!asked) throw notFound('audience', id);
  const { query, grants } = asked;
  if (grants.subjectIds !== 'plain') throw new Problem('forbidden', 'members need the grant of plain ids');
  if ('reason' in query) {
    throw new Problem(
      query.isForbidden ? 'forbidden' : 'conflict',
      `its members cannot be listed: ${query.reason}`,
    );
  }
  const [basis, offset] = cursor === '' ? [query.basis, '0'] : cursor.split('.');
  if (basis !== query.basis) {
    throw new Problem(
      'conflict',
      'the audience, its tags or the grants have changed: start again, with no cursor',
    );
  }
  for (const endMs = Date.now() + WAIT_MS; !(await isExported(db, basis)); await sleep(POLL_MS, signal)) {
    if (Date.now() > endMs || signal.aborted) return undefined;
  }
  const { subjects, nextOffset } = await readMembers(store, memberFile(basis), {
    offset: Number(offset),
    limit,
  });
  const { named, listed } = await optedOutAmong(services, grants.optOutExempt ? [] : subjects);
  const optedIn = subjects.filter((subject) => !named.has(subject) && !listed.has(subject));
  const items = await withoutErasedSinceUpload(db, ownedKey(owner, id), optedIn);
  return { items, next: nextOffset === null ? null : `${basis}.${nextOffset}` };
}
