import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';

/** 256 random bits, in characters that are safe in a URL, a shell and a properties file. */
export function newSecret(): string {
  return randomBytes(32).toString('hex');
}

/** A fast hash is enough: these secrets are random, so there is no dictionary to try. */
export function hashSecret(secret: string): string {
  return createHash('sha256').update(secret).digest('hex');
}

export function matchesHash(secret: string, hash: string): boolean {
  return timingSafeEqual(Buffer.from(hashSecret(secret)), Buffer.from(hash));
}
