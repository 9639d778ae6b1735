/** The settings of a source that say which Kafka cluster holds its topics. */
import { X509Certificate } from 'node:crypto';
import { z } from 'zod';
import { InputError } from '../input-error.ts';

export const DEFAULT_OVERLAP_SECONDS = 60;

function isCertificate(pem: string): boolean {
  try {
    return Boolean(new X509Certificate(pem));
  } catch {
    return false;
  }
}

const upperCase = z.string().toUpperCase();

const kafkaProperties = z.strictObject({
  'bootstrap.servers': z
    .string()
    .max(4096)
    .regex(/^[\w.:[\]-]+(, ?[\w.:[\]-]+)*$/, 'must be HOST:PORT, or several with commas between'),
  'security.protocol': upperCase.pipe(z.enum(['PLAINTEXT', 'SSL', 'SASL_PLAINTEXT', 'SASL_SSL'])).optional(),
  'sasl.mechanism': upperCase.pipe(z.enum(['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512'])).optional(),
  'sasl.username': z.string().min(1).optional(),
  'sasl.password': z.string().min(1).optional().describe('Never shown'),
  'ssl.ca.pem': z.string().refine(isCertificate, 'must be a certificate in PEM').optional(),
});
export type KafkaProperties = z.infer<typeof kafkaProperties>;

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
  if (kafka['ssl.ca.pem'] && !protocol.endsWith('SSL')) {
    throw refuse('security.protocol', 'must be SSL or SASL_SSL, since ssl.ca.pem is given');
  }
  if (protocol.startsWith('SASL')) {
    if (!kafka['sasl.username']) throw refuse('sasl.username', `is required for ${protocol}`);
  } else if (kafka['sasl.username'] ?? kafka['sasl.password'] ?? kafka['sasl.mechanism']) {
    throw refuse('security.protocol', 'must be SASL_SSL or SASL_PLAINTEXT, since SASL settings are given');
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
