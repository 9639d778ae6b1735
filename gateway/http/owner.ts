import { z } from 'zod';
import { id } from '../../shared/model/primitives.ts';
import type { Account } from './account.ts';
import { Problem } from './problem.ts';

/** The config of a subscriber's route that an admin may call too, by naming the subscriber. */
export const OWNER_OR_ADMIN = { access: 'subscriber', isOpenToAdmins: true } as const;

export const ownerQuery = z.object({ subscriber: id.optional().describe('Whose it is. An admin must say') });

/** The subscriber whose things such a route is asked for. A malformed name is left for the route's schema to refuse. */
export function ownerOf({ role, id }: Pick<Account, 'role' | 'id'>, query: unknown): string {
  const { subscriber: named } = query as { subscriber?: string };
  if (role !== 'subscriber') {
    if (named !== undefined) return named;
    throw new Problem('forbidden', 'only a subscriber has its own: add ?subscriber=ID to say whose you mean');
  }
  if (named === undefined || named === id) return id;
  throw new Problem('forbidden', 'only an admin may name another subscriber');
}
