import type { Redis } from 'ioredis';
import { Problem } from './problem.ts';

const WINDOW_MS = 60_000;
const MAX_LOCAL_WINDOWS = 100_000;

const ADD = `
  local count = redis.call('INCRBY', KEYS[1], ARGV[1])
  if count <= 0 then redis.call('DEL', KEYS[1]) return { 0, 0 } end
  if redis.call('PTTL', KEYS[1]) < 0 then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
  return { count, redis.call('PTTL', KEYS[1]) }`;

export interface Window {
  count: number;
  leftMs: number;
}

/** Counts in windows of a minute, each opened by its first count. Gateways share them, but while Redis is down. */
export class MinuteCounters {
  readonly #redis: Redis;
  /** In order of their ends. */
  readonly #local = new Map<string, { count: number; endMs: number }>();

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  /** An amount of 0 only reads. */
  async add(name: string, amount: number): Promise<Window> {
    try {
      const [count, leftMs] = (await this.#redis.eval(ADD, 1, `weir:${name}`, amount, WINDOW_MS)) as number[];
      return { count, leftMs };
    } catch {
      return this.#addLocally(name, amount);
    }
  }

  #addLocally(name: string, amount: number): Window {
    const nowMs = performance.now();
    for (const [oldest, { endMs }] of this.#local) {
      if (endMs > nowMs && this.#local.size < MAX_LOCAL_WINDOWS) break;
      this.#local.delete(oldest);
    }
    const window = this.#local.get(name) ?? { count: 0, endMs: nowMs + WINDOW_MS };
    window.count += amount;
    if (window.count > 0) this.#local.set(name, window);
    else this.#local.delete(name);
    return { count: window.count, leftMs: window.endMs - nowMs };
  }
}

/** A new limit starts a new window. */
export const requestsOf = (subscriber: string, limit: number | null = null): string =>
  `requests:${subscriber}:${limit}`;

export function rateLimited(detail: string, { leftMs }: Window): Problem {
  return new Problem('rate-limited', detail, {
    headers: { 'retry-after': String(Math.max(1, Math.ceil(leftMs / 1000))) },
  });
}
