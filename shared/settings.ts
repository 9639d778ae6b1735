import { z } from 'zod';
import { hasCredentials, splitAddress } from './address.ts';
import { InputError } from './input-error.ts';
import { MAX_SHARDS } from './layout.ts';
import { saslMechanism, securityProtocol, tokenExtensions } from './model/kafka-sign-in.ts';

const count = (fallback: number, max: number) => z.coerce.number().int().min(1).max(max).default(fallback);
const milliseconds = (fallback: number) => z.coerce.number().int().min(1).default(fallback);
const MIN_DISTINCT_CHARACTERS = 8;
const secret = z
  .string()
  .refine(
    (text) =>
      text.length >= 32 &&
      new Set(text).size >= MIN_DISTINCT_CHARACTERS &&
      !/^(.{1,16})\1+.{0,15}$|change.?me|example|password/is.test(text),
    'is too weak: use 32 or more random characters, as from "openssl rand -hex 32"',
  );
const isLoopback = (url: string): boolean => /^(localhost|127\.[\d.]+|\[::1\])$/.test(new URL(url).hostname);
/** Keys or secrets pass over it. */
export const secureUrl = z
  .url({ protocol: /^https?$/, abort: true })
  .refine(
    (url) => url.startsWith('https:') || isLoopback(url),
    'must be https, unless it is on this machine',
  );

/** It is shown and logged, so it may hold no secret. */
export const tokenUrl = secureUrl.refine(
  (url) => !hasCredentials(url),
  'must have no username or password in it',
);

export const commonShape = {
  WEIR_KAFKA_BROKERS: z.string().min(1).describe('Bootstrap servers, separated by commas'),
  WEIR_KAFKA_SECURITY_PROTOCOL: securityProtocol.default('SASL_SSL'),
  WEIR_KAFKA_SASL_MECHANISM: saslMechanism.default('SCRAM-SHA-512'),
  WEIR_KAFKA_USERNAME: z
    .string()
    .optional()
    .describe("Weir's own Kafka account, or its client id for OAUTHBEARER"),
  WEIR_KAFKA_PASSWORD: z.string().optional().describe('Its password, or client secret'),
  WEIR_KAFKA_TOKEN_URL: tokenUrl.optional().describe("For OAUTHBEARER: the provider's token endpoint"),
  WEIR_KAFKA_TOKEN_SCOPE: z.string().min(1).optional().describe('The scope to ask for there'),
  WEIR_KAFKA_TOKEN_EXTENSIONS: tokenExtensions
    .optional()
    .describe('Sent with the token: NAME=VALUE, separated by commas'),
  WEIR_KAFKA_CERT_FILE: z
    .string()
    .min(1)
    .optional()
    .describe('With the key: a client certificate. PEM, with its chain'),
  WEIR_KAFKA_KEY_FILE: z
    .string()
    .min(1)
    .optional()
    .describe("That certificate's key, in PEM with no password"),
  WEIR_SEALING_KEY: secret
    .regex(/^[^\s,]*$/, 'must hold no comma or space')
    .describe('Seals stored passwords and keys. 32 random characters or more, the same on every role'),
  WEIR_OTHER_SEALING_KEYS: z
    .string()
    .transform((list) => list.split(/[\s,]+/).filter(Boolean))
    .optional()
    .describe('During a rotation: keys that open and do not seal, separated by commas'),
  WEIR_STORAGE: z
    .string()
    .min(1)
    .describe('For uploads, tables and the archive: a directory, or s3://BUCKET/PREFIX'),
  WEIR_S3_ENDPOINT: z
    .url({ protocol: /^https?$/ })
    .optional()
    .describe("Of any S3 but Amazon's"),
  WEIR_S3_ADDRESSING: z
    .enum(['path', 'virtual-host'])
    .optional()
    .describe("Where a request names its bucket: `path` by default, but for Amazon's"),
  WEIR_S3_REGION: z.string().optional().describe("Required for Amazon's"),
  WEIR_S3_ACCESS_KEY_ID: z.string().optional().describe('Required with S3'),
  WEIR_S3_SECRET_ACCESS_KEY: z.string().optional().describe('Its secret'),
  WEIR_SCRATCH_DIR: z.string().min(1).optional().describe('For files that last as long as a job'),
  WEIR_METRICS_PORT: z.coerce
    .number()
    .int()
    .min(1)
    .max(65535)
    .optional()
    .describe('Serves /metrics, /healthz and /readyz'),
  WEIR_METRICS_HOST: z
    .string()
    .default('127.0.0.1')
    .describe('Where that port listens. It asks for no token'),
  WEIR_LOG_LEVEL: z.enum(['debug', 'info', 'warn', 'error']).default('info'),
};

const postgresShape = {
  WEIR_POSTGRES_URL: z.url().describe('postgres://USER:PASSWORD@HOST/DATABASE'),
  WEIR_POSTGRES_DIRECT_URL: z
    .url()
    .optional()
    .describe("If that URL is a pooler's, such as PgBouncer's: the server's own, on every role"),
};

const SENTINEL_PORT = 26379;
const sentinel = z
  .string()
  .regex(/^([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?$/i, 'must be HOST or HOST:PORT, separated by commas')
  .transform((address) => splitAddress(address, SENTINEL_PORT));

const redisShape = {
  WEIR_REDIS_URL: z.url().describe('redis://:PASSWORD@HOST, or rediss:// for TLS'),
  WEIR_REDIS_SENTINELS: z
    .string()
    .transform((list) => list.trim().split(/[\s,]+/))
    .pipe(z.array(sentinel))
    .optional()
    .describe("HOST:PORT, separated by commas. That URL's host is then their name for the primary"),
  WEIR_REDIS_SENTINEL_PASSWORD: z.string().optional().describe('If the Sentinels have one'),
};

const archiveIntervalMs = count(15_000, 60_000);

export const serverShape = { ...commonShape, ...postgresShape, ...redisShape };

export const gatewayShape = {
  ...serverShape,
  WEIR_HOST: z.string().default('127.0.0.1').describe('Where the API listens'),
  WEIR_PORT: count(8080, 65535).describe("The API's port"),
  WEIR_TOKEN_SECRET: secret.describe(
    'Signs access tokens. 32 random characters or more, the same on every gateway',
  ),
  WEIR_ADMIN_CLIENT_ID: z
    .string()
    .regex(/^[^.:]+$/, 'must hold no dot or colon')
    .default('admin')
    .describe("The first admin's client id"),
  WEIR_ADMIN_CLIENT_SECRET: secret.describe('Its secret: 32 random characters or more'),
  WEIR_SHARDS: z.coerce
    .number()
    .int()
    .min(1)
    .max(MAX_SHARDS)
    .optional()
    .describe('When the cluster is first set up; 16 by default. `weir reshard` multiplies it'),
  WEIR_DELIVERY_PARTITIONS: count(3, 1024).describe("Partitions of each new subscriber's topic"),
  WEIR_KAFKA_PRINCIPAL: z
    .string()
    .regex(/^\w+:./, 'must be like User:weir')
    .optional()
    .describe("Weir's own, which no subscriber may have. Required with a certificate or a token"),
  WEIR_KAFKA_PUBLIC_BROKERS: z.string().optional().describe('Bootstrap servers as subscribers reach them'),
  WEIR_MONITOR_INTERVAL_MS: milliseconds(10_000).describe('Between samples. Alerts judge the last 12'),
  WEIR_ARCHIVE_INTERVAL_MS: archiveIntervalMs.describe(
    "The archivers'. Three without progress raise an alert",
  ),
  WEIR_MAX_PARTITION_RATE: count(100_000, 2 ** 31).describe(
    'Records a second in one source partition, past which it has too few',
  ),
  WEIR_RECONCILE_SAMPLE: z.coerce
    .number()
    .int()
    .min(0)
    .default(500)
    .describe('Subscriptions reconciled each day; 0 for none'),
  WEIR_TLS_CERT_FILE: z.string().min(1).optional().describe('With the key: serve HTTPS. PEM, with its chain'),
  WEIR_TLS_KEY_FILE: z.string().min(1).optional().describe("That certificate's key, in PEM"),
  WEIR_TRUSTED_PROXIES: z
    .string()
    .min(1)
    .optional()
    .describe('Addresses or CIDR blocks whose X-Forwarded-For is believed'),
  WEIR_OIDC_ISSUER: secureUrl.optional().describe("With the audience: accept this provider's tokens"),
  WEIR_OIDC_AUDIENCE: z.string().min(1).optional().describe('What those tokens must be for'),
  WEIR_OIDC_CLAIM: z
    .string()
    .min(1)
    .default('sub')
    .describe("The claim that is compared with accounts' oidcSubject"),
};

const PAIRS = [
  ['WEIR_TLS_CERT_FILE', 'WEIR_TLS_KEY_FILE'],
  ['WEIR_OIDC_ISSUER', 'WEIR_OIDC_AUDIENCE'],
] as const;

export const gatewaySettings = z.object(gatewayShape).superRefine((settings, context) => {
  const refuse = (name: string, message: string): void =>
    context.addIssue({ code: 'custom', path: [name], message });
  for (const pair of PAIRS) {
    const missing = pair.filter((name) => settings[name] === undefined);
    if (missing.length === 1) refuse(missing[0], 'is required');
  }
  // Only the broker knows what it makes of a certificate's or a token's subject.
  const isByCertificate = settings.WEIR_KAFKA_SECURITY_PROTOCOL === 'SSL' && settings.WEIR_KAFKA_CERT_FILE;
  if ((isByCertificate || settings.WEIR_KAFKA_TOKEN_URL) && !settings.WEIR_KAFKA_PRINCIPAL)
    refuse('WEIR_KAFKA_PRINCIPAL', 'is required');
  if (settings.WEIR_TOKEN_SECRET === settings.WEIR_ADMIN_CLIENT_SECRET) {
    refuse('WEIR_TOKEN_SECRET', 'must differ from WEIR_ADMIN_CLIENT_SECRET');
  }
});

export const matcherSettings = z.object({
  ...commonShape,
  WEIR_STATE_DIR: z
    .string()
    .min(1)
    .describe("This matcher's own directory for RocksDB. Losing it loses nothing"),
  WEIR_PACK_WINDOW_MS: z.coerce
    .number()
    .int()
    .min(1)
    .optional()
    .describe(
      'The longest that intake gathers events, and the shortest step of a clock. By default as many as there are shards, from 50 to 500',
    ),
  WEIR_MAX_EVENTS_AHEAD: count(50_000, 2 ** 31).describe(
    'How far a partition is read beyond the slowest one',
  ),
  WEIR_MAX_EVENTS_APART: count(250_000, 1_000_000).describe(
    'How far, for each shard, a source is read beyond one that it shares live tags with',
  ),
  WEIR_MAX_HELD_MATCHES: count(1_000_000, 2 ** 31).describe(
    'Held matches at which a subscription is stopped. A subscriber may hold twice as many',
  ),
  WEIR_CHECKPOINT_INTERVAL_MS: milliseconds(10_000).describe(
    'Longer costs less, and repeats more after a crash',
  ),
  WEIR_SESSION_TIMEOUT_MS: milliseconds(8000).describe(
    "How long until a silent matcher's work moves. Kafka's default minimum is 6000",
  ),
});

export const tagLoaderSettings = z.object({
  ...serverShape,
  WEIR_WATCH_ROOT: z
    .string()
    .min(1)
    .optional()
    .describe('The directory or s3://BUCKET/PREFIX that watched locations lie in'),
});

export const archiverSettings = z.object({
  ...commonShape,
  ...postgresShape,
  WEIR_ARCHIVE_DAYS: z.coerce
    .number()
    .positive()
    .max(3650)
    .default(7)
    .describe('How long after it is written the archive is kept'),
  WEIR_ARCHIVE_INTERVAL_MS: archiveIntervalMs.describe('How often new records are written'),
  WEIR_ARCHIVE_MEMORY_MB: z.coerce
    .number()
    .int()
    .min(1024)
    .default(2048)
    .describe(
      'For the archiver and all its questions together, 1024 or more. What does not fit spills to disk',
    ),
});

export type ArchiverSettings = z.infer<typeof archiverSettings>;
export type CommonSettings = z.infer<z.ZodObject<typeof commonShape>>;
export type GatewaySettings = z.infer<typeof gatewaySettings>;
export type MatcherSettings = z.infer<typeof matcherSettings>;
export type ServerSettings = z.infer<z.ZodObject<typeof serverShape>>;
export type TagLoaderSettings = z.infer<typeof tagLoaderSettings>;

export function readSettings<T>(schema: z.ZodType<T>, environment: NodeJS.ProcessEnv): T {
  const result = schema.safeParse(environment);
  if (result.success) return result.data;
  const lines = result.error.issues.map(({ path: [name], message }) =>
    environment[String(name)] === undefined ? `${String(name)} is not set` : `${String(name)}: ${message}`,
  );
  throw new InputError(lines.join('\n'));
}
