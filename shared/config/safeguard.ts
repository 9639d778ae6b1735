/**
 * What keeps someone out, and is no rule of matching: who may sign in, who is told of alerts, who was erased,
 * and what only an admin may resume.
 * It travels with the config all the same, so that Kafka still has it when PostgreSQL goes back to a backup.
 * Its keys are the type, or the type, a slash and an id. Rows go by their columns' names.
 */

/** Hashes of random secrets, which do not give the secrets away. */
export interface Credentials {
  id: string;
  client_secret_hash: string;
  previous_secret_hash: string | null;
  overlap_until: string | null;
  oidc_subject: string | null;
}

export interface AdminPause {
  /** The client id of whoever set it. */
  admin: string;
  /** For the subscription's owner. */
  note?: string;
}

export interface SafeguardOfType {
  /** All of them, so that one who is missing has been deleted. */
  admins: { rows: (Credentials & { role: string })[] };
  /** Keyed by the subscriber. There is none until one of these changes. */
  account: {
    row: Credentials & { suspended: boolean; generation: number; kafka_principal: string | null };
    retiring: { principal: string; until: string }[];
  };
  /** All of them. A URL may be a secret, so it is given as a digest. */
  receivers: { rows: { id: string; digest: string }[] };
  /** Keyed by the tokens' holder. */
  'sign-outs': { rows: { holder: string; token_hash: string; expires_at_seconds: number }[] };
  /** It only shows that a database without it may hold a sign-in code that has been used. */
  'code-used': { atMs: number };
  /** Keyed by the erasure's job. `subjects` is a JSON array, and is stored sealed. */
  erased: { atMs: number; subjects: string };
  /** Keyed by the subscription's `ownedKey`. */
  'admin-pause': { subscriber: string; id: string; pause: AdminPause };
}

export type SafeguardType = keyof SafeguardOfType;

export type Safeguard<Type extends SafeguardType = SafeguardType> = {
  [Each in Type]: { type: Each; expiresAtMs?: number } & SafeguardOfType[Each];
}[Type];

export const safeguardKey = (type: SafeguardType, id?: string): string =>
  id === undefined ? type : `${type}/${id}`;
