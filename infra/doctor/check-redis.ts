import { randomUUID } from 'node:crypto';
import { Redis } from 'ioredis';
import { redisOptions } from '../../shared/redis.ts';
import type { Servers } from '../client/servers.ts';
import { type Finding, judged, tried } from './finding.ts';

const MIN_MAJOR = 6;
const TIMEOUT_MS = 5000;

export async function* checkRedis({ settings }: Servers): AsyncIterable<Finding> {
  const redis = new Redis(settings.WEIR_REDIS_URL, {
    ...redisOptions(settings),
    lazyConnect: true,
    retryStrategy: () => null,
    sentinelRetryStrategy: () => null,
    connectTimeout: TIMEOUT_MS,
    commandTimeout: TIMEOUT_MS,
  });
  // The rejection says only that the connection is closed.
  let cause: Error | undefined;
  redis.on('error', (error) => (cause ??= error));
  try {
    let info = '';
    const signIn = async (): Promise<void> => {
      info = await redis
        .connect()
        .then(() => redis.info())
        .catch((error) => Promise.reject(cause ?? error));
    };
    const connection = await tried(
      'sign in',
      signIn,
      'Check WEIR_REDIS_URL, and WEIR_REDIS_SENTINELS if you set it. The account needs the INFO command.',
    );
    yield connection;
    if (connection.grade !== 'ok') return;
    const field = (name: string): string =>
      new RegExp(`^${name}:(.*?)\r?$`, 'm').exec(info)?.[1] ?? 'unknown';
    const [version, policy] = [field('redis_version'), field('maxmemory_policy')];
    yield judged(
      Number.parseInt(version, 10) >= MIN_MAJOR,
      `the version is ${version}`,
      `Upgrade to ${MIN_MAJOR} or later.`,
    );
    yield judged(
      field('cluster_enabled') !== '1',
      `cluster_enabled is ${field('cluster_enabled')}`,
      'Use a single server, or one with replicas and Sentinels.',
    );
    yield judged(
      policy === 'noeviction',
      `maxmemory-policy is ${policy}`,
      'Set it to noeviction. As it is, a full Redis drops queued jobs, which then start late.',
      'warning',
    );
    const script = "redis.call('SET', KEYS[1], 1); return redis.call('DEL', KEYS[1])";
    yield tried(
      'write from a script',
      () => redis.eval(script, 1, `weir:doctor:${randomUUID()}`),
      'Name the primary, and allow its account @read, @write and @scripting.',
    );
  } finally {
    redis.disconnect();
  }
}
