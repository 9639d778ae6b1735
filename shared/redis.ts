import type { RedisOptions } from 'ioredis';
import { backoffMs } from './runtime/retry.ts';
import type { ServerSettings } from './settings.ts';

const SENTINEL_TIMEOUT_MS = 1000;

export type RedisSettings = Pick<
  ServerSettings,
  'WEIR_REDIS_URL' | 'WEIR_REDIS_SENTINELS' | 'WEIR_REDIS_SENTINEL_PASSWORD'
>;

/** What every connection needs beside `WEIR_REDIS_URL`, to find the primary and to follow it through a failover. */
export function redisOptions(settings: RedisSettings) {
  const { WEIR_REDIS_SENTINELS: sentinels, WEIR_REDIS_SENTINEL_PASSWORD: sentinelPassword } = settings;
  const { hostname: name, protocol } = new URL(settings.WEIR_REDIS_URL);
  const isSecure = protocol === 'rediss:';
  return {
    retryStrategy: backoffMs,
    // A primary that has become a replica keeps its connections, while its name now leads elsewhere.
    reconnectOnError: ({ message }: Error) => message.includes('READONLY'),
    ...(sentinels && {
      sentinels,
      name,
      sentinelPassword,
      sentinelCommandTimeout: SENTINEL_TIMEOUT_MS,
      sentinelRetryStrategy: backoffMs,
      // A primary whose machine has died closes no connection, so the Sentinels' word must.
      failoverDetector: true,
      enableTLSForSentinelMode: isSecure,
      sentinelTLS: isSecure ? {} : undefined,
    }),
  } satisfies RedisOptions;
}
