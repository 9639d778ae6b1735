import { readFileSync } from 'node:fs';
import type { KafkaConfig, SASLOptions } from 'kafkajs';
import { z } from 'zod';
import { InputError } from '../input-error.ts';
import { isKeyOf, NOT_ITS_KEY, saslMechanism, securityProtocol } from '../model/kafka-sign-in.ts';
import type { CommonSettings } from '../settings.ts';
import { bearerMechanism, type TokenSource } from './bearer-token.ts';

const upperCase = z.string().toUpperCase();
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
  /** In PEM. It is called for each socket, so that a renewed certificate needs no restart. */
  clientCertificate?: () => { cert: string; key: string };
  /** For OAUTHBEARER. */
  tokenSource?: TokenSource;
}

const librdkafkaProperties = z.object({
  'bootstrap.servers': z.string().min(1),
  'security.protocol': upperCase.pipe(securityProtocol).default('PLAINTEXT'),
  'sasl.mechanism': upperCase.pipe(saslMechanism).optional(),
  'sasl.username': z.string().optional(),
  'sasl.password': z.string().optional(),
  'sasl.oauthbearer.token.endpoint.url': z.string().optional(),
  'sasl.oauthbearer.client.id': z.string().default(''),
  'sasl.oauthbearer.client.secret': z.string().default(''),
  'sasl.oauthbearer.scope': z.string().optional(),
  'sasl.oauthbearer.extensions': z.string().optional(),
  'ssl.ca.pem': z.string().optional(),
  'ssl.certificate.pem': z.string().optional(),
  'ssl.key.pem': z.string().optional(),
});

export function splitBrokers(list: string): string[] {
  return list.split(/[\s,]+/).filter(Boolean);
}

function ownCertificate(settings: CommonSettings): KafkaConnection['clientCertificate'] {
  const { WEIR_KAFKA_CERT_FILE: certFile, WEIR_KAFKA_KEY_FILE: keyFile } = settings;
  if (certFile === undefined && keyFile === undefined) return undefined;
  if (
    certFile === undefined ||
    keyFile === undefined ||
    !settings.WEIR_KAFKA_SECURITY_PROTOCOL.endsWith('SSL')
  )
    throw new InputError('WEIR_KAFKA_CERT_FILE and WEIR_KAFKA_KEY_FILE go together, with SSL or SASL_SSL');
  const read = (): { cert: string; key: string } => {
    const [cert, key] = [readFileSync(certFile, 'utf8'), readFileSync(keyFile, 'utf8')];
    if (!isKeyOf(cert, key)) throw new InputError(`WEIR_KAFKA_KEY_FILE: ${NOT_ITS_KEY}`);
    return { cert, key };
  };
  // So that a wrong file stops the start.
  read();
  return read;
}

function ownTokenSource(settings: CommonSettings): TokenSource | undefined {
  const {
    WEIR_KAFKA_TOKEN_URL: url,
    WEIR_KAFKA_USERNAME: clientId,
    WEIR_KAFKA_PASSWORD: clientSecret,
  } = settings;
  const isWanted = settings.WEIR_KAFKA_SASL_MECHANISM === 'OAUTHBEARER';
  // Another mechanism would hand the client's secret to the broker as a password.
  if (url && !isWanted)
    throw new InputError('WEIR_KAFKA_TOKEN_URL needs WEIR_KAFKA_SASL_MECHANISM=OAUTHBEARER');
  if (!isWanted) return undefined;
  if (!url || !clientId || !clientSecret)
    throw new InputError(
      'OAUTHBEARER needs WEIR_KAFKA_TOKEN_URL, WEIR_KAFKA_USERNAME and WEIR_KAFKA_PASSWORD',
    );
  const { WEIR_KAFKA_TOKEN_SCOPE: scope, WEIR_KAFKA_TOKEN_EXTENSIONS: extensions } = settings;
  return { url, clientId, clientSecret, scope, extensions };
}

export function ownKafkaConnection(settings: CommonSettings): KafkaConnection {
  return {
    brokers: splitBrokers(settings.WEIR_KAFKA_BROKERS),
    securityProtocol: settings.WEIR_KAFKA_SECURITY_PROTOCOL,
    saslMechanism: settings.WEIR_KAFKA_SASL_MECHANISM,
    username: settings.WEIR_KAFKA_USERNAME,
    password: settings.WEIR_KAFKA_PASSWORD,
    clientCertificate: ownCertificate(settings),
    tokenSource: ownTokenSource(settings),
  };
}

/** Reads librdkafka properties, ignoring those that do not concern the connection. */
export function connectionFromProperties(properties: Readonly<Record<string, unknown>>): KafkaConnection {
  const { data, error } = librdkafkaProperties.safeParse(properties);
  if (error) {
    throw new InputError(error.issues.map(({ path, message }) => `${path.join()}: ${message}`).join('\n'));
  }
  const {
    'ssl.certificate.pem': cert,
    'ssl.key.pem': key,
    'sasl.oauthbearer.token.endpoint.url': url,
  } = data;
  return {
    brokers: splitBrokers(data['bootstrap.servers']),
    securityProtocol: data['security.protocol'],
    saslMechanism: data['sasl.mechanism'],
    username: data['sasl.username'],
    password: data['sasl.password'],
    caPem: data['ssl.ca.pem'],
    clientCertificate: cert && key ? () => ({ cert, key }) : undefined,
    tokenSource: url
      ? {
          url,
          clientId: data['sasl.oauthbearer.client.id'],
          clientSecret: data['sasl.oauthbearer.client.secret'],
          scope: data['sasl.oauthbearer.scope'],
          extensions: data['sasl.oauthbearer.extensions'],
        }
      : undefined,
  };
}

/** The librdkafka properties for a connection, without its password, client certificate or tokens. */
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
export function securityOptions(connection: KafkaConnection): Pick<KafkaConfig, 'ssl' | 'sasl'> {
  const { securityProtocol, saslMechanism = DEFAULT_MECHANISM, username, password, caPem } = connection;
  const ssl = securityProtocol.endsWith('SSL')
    ? { ca: caPem, ...connection.clientCertificate?.() }
    : undefined;
  if (!securityProtocol.startsWith('SASL')) return { ssl };
  if (connection.tokenSource) return { ssl, sasl: bearerMechanism(connection.tokenSource) };
  if (!username || !password) throw new InputError(`${securityProtocol} needs a Kafka username and password`);
  return { ssl, sasl: { mechanism: saslMechanism.toLowerCase(), username, password } as SASLOptions };
}
