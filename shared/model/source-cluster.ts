/** The settings of a source that say which Kafka cluster holds its topics. */
import { z } from 'zod';
import { InputError } from '../input-error.ts';
import { tokenUrl } from '../settings.ts';
import { isCertificate, saslMechanism, securityProtocol, tokenExtensions } from './kafka-sign-in.ts';

export const DEFAULT_OVERLAP_SECONDS = 60;

const upperCase = z.string().toUpperCase();
/** It is shown, so a file that has the key too must not pass. */
const certificate = z
  .string()
  .refine(isCertificate, 'must be a certificate in PEM')
  .refine((pem) => !pem.includes('PRIVATE KEY'), "must hold no key. A client's goes in ssl.key.pem");
const secret = z.string().min(1).optional().describe('Never shown');

const kafkaProperties = z.strictObject({
  'bootstrap.servers': z
    .string()
    .max(4096)
    .regex(/^[\w.:[\]-]+(, ?[\w.:[\]-]+)*$/, 'must be HOST:PORT, or several with commas between'),
  'security.protocol': upperCase.pipe(securityProtocol).optional(),
  'sasl.mechanism': upperCase.pipe(saslMechanism).optional(),
  'sasl.username': z.string().min(1).optional(),
  'sasl.password': secret,
  'sasl.oauthbearer.method': z.literal('oidc').optional(),
  'sasl.oauthbearer.token.endpoint.url': tokenUrl.optional(),
  'sasl.oauthbearer.client.id': z.string().min(1).optional(),
  'sasl.oauthbearer.client.secret': secret,
  'sasl.oauthbearer.scope': z.string().min(1).optional(),
  'sasl.oauthbearer.extensions': tokenExtensions.optional(),
  'ssl.ca.pem': certificate.optional(),
  'ssl.certificate.pem': certificate.optional(),
  'ssl.key.pem': secret,
});
export type KafkaProperties = z.infer<typeof kafkaProperties>;

/** Each secret, with the property that says whose it is. */
export const KAFKA_SECRETS = [
  { secret: 'sasl.password', owner: 'sasl.username' },
  { secret: 'sasl.oauthbearer.client.secret', owner: 'sasl.oauthbearer.client.id' },
  { secret: 'ssl.key.pem', owner: 'ssl.certificate.pem' },
] as const;

export const clusterShape = {
  kafka: kafkaProperties.optional().describe("librdkafka properties; by default Weir's own cluster"),
  mirror: z
    .strictObject({
      kafka: kafkaProperties.optional(),
      topicPrefix: z
        .string()
        .regex(/^[\w.-]{0,200}$/, 'must be the start of a Kafka topic name')
        .default(''),
      overlapSeconds: z.number().min(0).max(604_800).default(DEFAULT_OVERLAP_SECONDS),
      keepsPartitions: z.boolean().default(false),
    })
    .optional(),
  readFrom: z.enum(['primary', 'mirror']).optional(),
};

type ClusterSettings = z.infer<z.ZodObject<typeof clusterShape>>;

/** Where topics are read. Without `kafka`, on Weir's own cluster. */
export interface Location {
  kafka?: KafkaProperties;
  topicPrefix: string;
}

/** Where a topic goes on after a move to another cluster, as a record timestamp. */
export interface Resumption {
  /** No record that is still unread has an earlier timestamp. */
  fromMs: number;
  /** The same for the move before. What the cluster that was left then never passed on lies after it. */
  earlierFromMs?: number;
  /** When the source was created, if it began at its topics' ends. */
  createdAtMs?: number;
}

/** Where reading of a topic begins. A partition that is not listed is read from its start. */
export type TopicStart = [topic: string, offsets: number[], resumption?: Resumption];

export function startOf(
  { startOffsets }: { startOffsets: readonly TopicStart[] },
  topic: string,
): { offsets: number[]; resumption?: Resumption } {
  const [, offsets = [], resumption] = startOffsets.find(([name]) => name === topic) ?? [];
  return { offsets, resumption };
}

export function locationOf({ kafka, mirror, readFrom }: ClusterSettings): Location {
  return readFrom === 'mirror' && mirror !== undefined ? mirror : { kafka, topicPrefix: '' };
}

/** Whether offsets in one hold in the other. Lists of brokers that share an address name one cluster. */
export function isSameLocation(a: Location, b: Location): boolean {
  const brokersOf = ({ kafka }: Location): string[] => (kafka?.['bootstrap.servers'] ?? '').split(/, ?/);
  return a.topicPrefix === b.topicPrefix && brokersOf(a).some((broker) => brokersOf(b).includes(broker));
}

/** A setting that the protocol would ignore is refused: whoever gave a CA means to have TLS. */
function checkSecurity(kafka: KafkaProperties | undefined, ...path: string[]): void {
  if (kafka === undefined) return;
  const protocol = kafka['security.protocol'] ?? 'PLAINTEXT';
  const refuse = (key: keyof KafkaProperties, message: string): InputError =>
    new InputError(message, [...path, key]);
  const givenUnder = (prefix: string) =>
    (Object.keys(kafka) as (keyof KafkaProperties)[]).find((key) => key.startsWith(prefix) && kafka[key]);
  const requireFor = (what: string, ...keys: (keyof KafkaProperties)[]): void => {
    for (const key of keys) if (!kafka[key]) throw refuse(key, `is required for ${what}`);
  };
  if (givenUnder('ssl.') && !protocol.endsWith('SSL'))
    throw refuse('security.protocol', `must be SSL or SASL_SSL, since ${givenUnder('ssl.')} is given`);
  if (kafka['ssl.key.pem']) requireFor('ssl.key.pem', 'ssl.certificate.pem');
  if (!protocol.startsWith('SASL')) {
    if (givenUnder('sasl.'))
      throw refuse('security.protocol', 'must be SASL_SSL or SASL_PLAINTEXT, since SASL settings are given');
  } else if (kafka['sasl.mechanism'] === 'OAUTHBEARER') {
    requireFor('OAUTHBEARER', 'sasl.oauthbearer.token.endpoint.url', 'sasl.oauthbearer.client.id');
    const unused = givenUnder('sasl.username') ?? givenUnder('sasl.password');
    if (unused) throw refuse(unused, 'cannot go with OAUTHBEARER');
  } else {
    const unused = givenUnder('sasl.oauthbearer.');
    if (unused) throw refuse('sasl.mechanism', `must be OAUTHBEARER, since ${unused} is given`);
    requireFor(protocol, 'sasl.username');
  }
}

export function checkCluster({
  kafka,
  mirror,
  readFrom,
  topics,
}: ClusterSettings & { topics: string[] }): void {
  checkSecurity(kafka, 'kafka');
  if (mirror === undefined) {
    if (readFrom === 'mirror') throw new InputError('is required to read from a mirror', ['mirror']);
    return;
  }
  checkSecurity(mirror.kafka, 'mirror', 'kafka');
  if (isSameLocation({ kafka, topicPrefix: '' }, mirror)) {
    throw new InputError('needs another cluster, or a topicPrefix', ['mirror']);
  }
  if (topics.some((topic) => (mirror.topicPrefix + topic).startsWith('weir.'))) {
    throw new InputError('topics that start with "weir." are Weir\'s own', ['mirror', 'topicPrefix']);
  }
}
