/**
 * Secrets at rest. What PostgreSQL or Kafka keeps of a password or a key is of no use without the sealing key, which
 * only the roles' environment has.
 *
 *     sealed:1:KEY-ID:base64url(nonce │ ciphertext │ tag)        AES-256-GCM
 *
 * The nonce is a keyed hash of the secret, so one secret under one key is always the same text, and stored values can
 * be compared as they are. That shows which secrets are equal, and nothing else.
 */
import { createCipheriv, createDecipheriv, createHmac } from 'node:crypto';
import { InputError } from '../input-error.ts';
import type { CommonSettings } from '../settings.ts';

const SEALED = /^sealed:1:([0-9a-f]{8}):([\w-]{38,})$/;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

interface SealingKey {
  id: string;
  cipherKey: Buffer;
  nonceKey: Buffer;
}

/** A process has one environment, and so one set of keys. The first seals, and any of them opens. */
let keys: readonly SealingKey[] = [];

function deriveKey(text: string): SealingKey {
  const keyFor = (purpose: string): Buffer =>
    createHmac('sha256', text).update(`sealing ${purpose}`).digest();
  return { id: keyFor('id').toString('hex', 0, 4), cipherKey: keyFor('cipher'), nonceKey: keyFor('nonce') };
}

export function setSealingKeys(
  settings: Pick<CommonSettings, 'WEIR_SEALING_KEY' | 'WEIR_OTHER_SEALING_KEYS'>,
): void {
  keys = [settings.WEIR_SEALING_KEY, ...(settings.WEIR_OTHER_SEALING_KEYS ?? [])].map(deriveKey);
}

/** For a secret in clear. Text that a user gives is always that, even if it looks sealed. */
export function seal(secret: string): string {
  const [key] = keys;
  if (key === undefined) throw new Error('this process has been given no sealing key');
  const nonce = createHmac('sha256', key.nonceKey).update(secret).digest().subarray(0, NONCE_BYTES);
  const cipher = createCipheriv('aes-256-gcm', key.cipherKey, nonce);
  const bytes = Buffer.concat([nonce, cipher.update(secret), cipher.final(), cipher.getAuthTag()]);
  return `sealed:1:${key.id}:${bytes.toString('base64url')}`;
}

/** For a stored secret. Version 0.1.0 stored them in clear, and such a one is returned as it is. */
export function unseal(stored: string): string {
  const [, keyId, encoded] = SEALED.exec(stored) ?? [];
  if (keyId === undefined) return stored;
  const key = keys.find(({ id }) => id === keyId);
  if (key === undefined) {
    throw new InputError(
      `A stored secret is sealed under a key (id ${keyId}) that is neither WEIR_SEALING_KEY nor among ` +
        'WEIR_OTHER_SEALING_KEYS. Give every role the key that the cluster has used.',
    );
  }
  const bytes = Buffer.from(encoded, 'base64url');
  const decipher = createDecipheriv('aes-256-gcm', key.cipherKey, bytes.subarray(0, NONCE_BYTES));
  decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
  return Buffer.concat([
    decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)),
    decipher.final(),
  ]).toString();
}

export const isUnderPresentKey = (stored: string): boolean => SEALED.exec(stored)?.[1] === keys[0]?.id;

/** A stored secret, under the present key. */
export const reseal = (stored: string): string => seal(unseal(stored));
