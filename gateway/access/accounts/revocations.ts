/** Tokens that were signed out. They are in PostgreSQL, which every gateway asks, until they expire. */

import { changeConfig } from '../../../shared/database/change-config.ts';
import type { Database, Queryable } from '../../../shared/database/database.ts';
import { recordSignOuts } from '../../sync/safeguards.ts';

/** Past this many, a holder's oldest are folded into one row, which also ends its other tokens as old as those. */
export const MAX_REVOKED_OF_HOLDER = 1000;
/** Covers the tolerance that OIDC tokens get, and gateways whose clocks are behind. */
const KEPT_PAST_EXPIRY_SECONDS = 600;

export interface TokenIdentity {
  /** Whom it was issued to, and by whom. */
  holder: string;
  hash: string;
  expiresAtSeconds: number;
}

export async function isRevoked(db: Queryable, token: TokenIdentity): Promise<boolean> {
  const rows = await db.query(
    "SELECT FROM revoked_tokens WHERE holder = $1 AND token_hash IN ($2, '') AND expires_at_seconds >= $3",
    [token.holder, token.hash, token.expiresAtSeconds],
  );
  return rows.length > 0;
}

export function revoke(db: Database, { holder, hash, expiresAtSeconds }: TokenIdentity): Promise<void> {
  return changeConfig(db, async (tx) => {
    await tx.query('DELETE FROM revoked_tokens WHERE expires_at_seconds < $1', [
      Date.now() / 1000 - KEPT_PAST_EXPIRY_SECONDS,
    ]);
    await tx.query('INSERT INTO revoked_tokens VALUES ($1, $2, $3) ON CONFLICT DO NOTHING', [
      holder,
      hash,
      expiresAtSeconds,
    ]);
    await tx.query(
      `WITH folded AS (
         DELETE FROM revoked_tokens WHERE holder = $1 AND token_hash IN (
           SELECT token_hash FROM revoked_tokens WHERE holder = $1 AND token_hash <> ''
           ORDER BY expires_at_seconds DESC OFFSET $2)
         RETURNING expires_at_seconds)
       INSERT INTO revoked_tokens SELECT $1, '', max(expires_at_seconds) FROM folded HAVING count(*) > 0
       ON CONFLICT (holder, token_hash) DO UPDATE
       SET expires_at_seconds = greatest(revoked_tokens.expires_at_seconds, excluded.expires_at_seconds)`,
      [holder, MAX_REVOKED_OF_HOLDER],
    );
    await recordSignOuts(tx, holder);
  });
}
