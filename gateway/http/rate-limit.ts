import type { Redis } from 'ioredis';
import { Problem } from './problem.ts';

const WINDOW_MS = 60_000;

/** Counts one request, and returns the count and the time left in a window that the first request opened. */
const COUNT_REQUEST = `
  local count = redis.call('INCR', KEYS[1])
  if count == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
  return { count, redis.call('PTTL', KEYS[1]) }`;

/** Throws a 429 past the limit, which all gateways share. While Redis is down, every request passes. */
export async function limitRate(
  redis: Redis,
  subscriber: string,
  requestsPerMinute: number | null | undefined,
): Promise<void> {
  if (requestsPerMinute === null || requestsPerMinute === undefined) return;
  const counted = redis.eval(COUNT_REQUEST, 1, `weir:requests:${subscriber}`, WINDOW_MS);
  const [count, leftMs] = (await counted.catch(() => [0, 0])) as [number, number];
  if (count <= requestsPerMinute) return;
  throw new Problem('rate-limited', `the quota is ${requestsPerMinute} requests a minute`, {
    headers: { 'retry-after': String(Math.max(1, Math.ceil(leftMs / 1000))) },
  });
}
