import type { Redis } from 'ioredis';
import type { AudienceQuery } from './query.ts';

/** A count, and the query that it answers. */
export interface Tally extends Pick<AudienceQuery, 'question'> {
  basis: AudienceQuery['sizeBasis'];
  size: number;
  countedAt: string;
}

const CACHE_SECONDS = 2 * 86_400;

const cacheKey = (basis: string): string => `weir:audience-size:v1:${basis}`;

/** Kept by basis, so an entry is never wrong, and audiences that ask the same share it. Redis may be down. */
export async function cachedTallies(redis: Redis, bases: readonly string[]): Promise<Map<string, Tally>> {
  const found = bases.length === 0 ? [] : await redis.mget(bases.map(cacheKey)).catch(() => []);
  const tallies = found.flatMap((text): Tally[] => (text === null ? [] : [JSON.parse(text)]));
  return new Map(tallies.map((tally) => [tally.basis, tally]));
}

export async function cacheTallies(redis: Redis, tallies: readonly Tally[]): Promise<void> {
  await Promise.allSettled(
    tallies.map((tally) => redis.set(cacheKey(tally.basis), JSON.stringify(tally), 'EX', CACHE_SECONDS)),
  );
}
