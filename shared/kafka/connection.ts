import type { SASLOptions } from 'kafkajs';
import { z } from 'zod';
import { InputError } from '../input-error.ts';
import type { CommonSettings } from '../settings.ts';

const upperCase = z.string().toUpperCase();
const securityProtocol = z.enum(['PLAINTEXT', 'SSL', 'SASL_PLAINTEXT', 'SASL_SSL']);
const saslMechanism = z.enum(['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512']);
const DEFAULT_MECHANISM = 'SCRAM-SHA-512';

/** How to reach a cluster and sign in to it. */
export interface KafkaConnection {
  brokers: string[];
  securityProtocol: z.infer<typeof securityProtocol>;
  saslMechanism?: z.infer<typeof saslMechanism>;
  username?: string;
  password?: string;
  /** Trusted instead of the system's certificate authorities. */
  caPem?: string;
}

const librdkafkaProperties = z.object({
  'bootstrap.servers': z.string().min(1),
  'security.protocol': upperCase.pipe(securityProtocol).default('PLAINTEXT'),
  'sasl.mechanism': upperCase.pipe(saslMechanism).optional(),
  'sasl.username': z.string().optional(),
  'sasl.password': z.string().optional(),
  'ssl.ca.pem': z.string().optional(),
});

function splitBrokers(list: string): string[] {
  return list.split(/[\s,]+/).filter(Boolean);
}

export function ownKafkaConnection(settings: CommonSettings): KafkaConnection {
  return {
    brokers: splitBrokers(settings.WEIR_KAFKA_BROKERS),
    securityProtocol: settings.WEIR_KAFKA_SECURITY_PROTOCOL,
    saslMechanism: settings.WEIR_KAFKA_SASL_MECHANISM,
    username: settings.WEIR_KAFKA_USERNAME,
    password: settings.WEIR_KAFKA_PASSWORD,
  };
}

/** Reads librdkafka properties, ignoring those that do not concern the connection. */
export function connectionFromProperties(properties: Readonly<Record<string, unknown>>): KafkaConnection {
  const { data, error } = librdkafkaProperties.safeParse(properties);
  if (error) {
    throw new InputError(error.issues.map(({ path, message }) => `${path.join()}: ${message}`).join('\n'));
  }
  return {
    brokers: splitBrokers(data['bootstrap.servers']),
    securityProtocol: data['security.protocol'],
    saslMechanism: data['sasl.mechanism'],
    username: data['sasl.username'],
    password: data['sasl.password'],
    caPem: data['ssl.ca.pem'],
  };
}

/** The librdkafka properties for a connection, without its password. */
export function propertiesOf(connection: KafkaConnection): Record<string, string> {
  const properties: Record<string, string> = {
    'bootstrap.servers': connection.brokers.join(','),
    'security.protocol': connection.securityProtocol,
  };
  if (connection.securityProtocol.startsWith('SASL')) {
    properties['sasl.mechanism'] = connection.saslMechanism ?? DEFAULT_MECHANISM;
    if (connection.username) properties['sasl.username'] = connection.username;
  }
  if (connection.caPem) properties['ssl.ca.pem'] = connection.caPem;
  return properties;
}

/** The connection's security as kafkajs takes it. */
export function securityOptions(connection: KafkaConnection): { ssl?: { ca?: string }; sasl?: SASLOptions } {
  const { securityProtocol, saslMechanism = DEFAULT_MECHANISM, username, password, caPem } = connection;
  const ssl = securityProtocol.endsWith('SSL') ? { ca: caPem } : undefined;
  if (!securityProtocol.startsWith('SASL')) return { ssl };
  if (!username || !password) throw new InputError(`${securityProtocol} needs a Kafka username and password`);
  return { ssl, sasl: { mechanism: saslMechanism.toLowerCase(), username, password } as SASLOptions };
}
