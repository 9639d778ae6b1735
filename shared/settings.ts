import { z } from 'zod';
import { InputError } from './input-error.ts';

const count = (fallback: number, max: number) => z.coerce.number().int().min(1).max(max).default(fallback);
const milliseconds = (fallback: number) => z.coerce.number().int().min(1).default(fallback);
const secret = z.string().min(32);

const common = {
  WEIR_KAFKA_BROKERS: z.string().min(1).describe('Bootstrap servers, separated by commas'),
  WEIR_KAFKA_SECURITY_PROTOCOL: z
    .enum(['PLAINTEXT', 'SSL', 'SASL_PLAINTEXT', 'SASL_SSL'])
    .default('SASL_SSL'),
  WEIR_KAFKA_SASL_MECHANISM: z.enum(['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512']).default('SCRAM-SHA-512'),
  WEIR_KAFKA_USERNAME: z.string().optional().describe("Weir's own Kafka account"),
  WEIR_KAFKA_PASSWORD: z.string().optional(),
  WEIR_STORAGE: z
    .string()
    .min(1)
    .describe('For uploads, cell tables and tag shards: a directory, or s3://BUCKET/PREFIX'),
  WEIR_S3_ENDPOINT: z
    .url({ protocol: /^https?$/ })
    .optional()
    .describe("Of any S3 but Amazon's"),
  WEIR_S3_REGION: z.string().optional(),
  WEIR_S3_ACCESS_KEY_ID: z.string().optional(),
  WEIR_S3_SECRET_ACCESS_KEY: z.string().optional(),
  WEIR_SCRATCH_DIR: z.string().min(1).optional().describe('For files that last as long as a job'),
  WEIR_LOG_LEVEL: z.enum(['debug', 'info', 'warn', 'error']).default('info'),
};

const databases = {
  WEIR_POSTGRES_URL: z.url(),
  WEIR_REDIS_URL: z.url(),
};

export const gatewaySettings = z.object({
  ...common,
  ...databases,
  WEIR_HOST: z.string().default('127.0.0.1'),
  WEIR_PORT: count(8080, 65535),
  WEIR_TOKEN_SECRET: secret.describe('Signs access tokens; the same on every gateway'),
  WEIR_ADMIN_CLIENT_ID: z.string().min(1).default('admin'),
  WEIR_ADMIN_CLIENT_SECRET: secret,
  WEIR_SHARDS: z.coerce
    .number()
    .int()
    .min(1)
    .max(4096)
    .optional()
    .describe('Fixed when the cluster is first set up; 16 by default'),
  WEIR_DELIVERY_PARTITIONS: count(3, 1024).describe("Partitions of each new subscriber's topic"),
  WEIR_MAX_HELD_MATCHES: count(1_000_000, 2 ** 31).describe('Held matches at which a subscription is paused'),
  WEIR_KAFKA_PUBLIC_BROKERS: z.string().optional().describe('Bootstrap servers as subscribers reach them'),
});

export const matcherSettings = z.object({
  ...common,
  WEIR_STATE_DIR: z.string().min(1).describe("This matcher's own directory for RocksDB"),
  WEIR_PACK_WINDOW_MS: milliseconds(50).describe('The longest that intake gathers events before sending'),
  WEIR_MAX_EVENTS_AHEAD: count(50_000, 2 ** 31).describe(
    'How far a partition is read beyond the slowest one',
  ),
  WEIR_CHECKPOINT_INTERVAL_MS: milliseconds(10_000).describe('How far back a crash makes a shard go'),
  WEIR_SESSION_TIMEOUT_MS: milliseconds(8000).describe("How long until a silent matcher's work moves"),
});

export const tagLoaderSettings = z.object({
  ...common,
  ...databases,
  WEIR_WATCH_ROOT: z
    .string()
    .min(1)
    .optional()
    .describe('The directory or s3://BUCKET/PREFIX that watched locations lie in'),
});

export type CommonSettings = z.infer<z.ZodObject<typeof common>>;
export type GatewaySettings = z.infer<typeof gatewaySettings>;
export type MatcherSettings = z.infer<typeof matcherSettings>;
export type TagLoaderSettings = z.infer<typeof tagLoaderSettings>;

export function readSettings<T>(schema: z.ZodType<T>, environment: NodeJS.ProcessEnv): T {
  const result = schema.safeParse(environment);
  if (result.success) return result.data;
  const lines = result.error.issues.map(({ path: [name], message }) =>
    environment[String(name)] === undefined ? `${String(name)} is not set` : `${String(name)}: ${message}`,
  );
  throw new InputError(lines.join('\n'));
}
