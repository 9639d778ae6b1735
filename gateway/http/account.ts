import type { Quotas } from '../../shared/model/subscriber.ts';

export const ROLES = ['admin', 'reader', 'subscriber'] as const;

export type Role = (typeof ROLES)[number];

export interface Account {
  role: Role;
  id: string;
  clientId: string;
  /** Of its secret, and during an overlap of the one before. */
  secretHashes: string[];
  isSuspended: boolean;
  requestsPerMinute: Quotas['requestsPerMinute'];
}
