import { execFileSync } from 'node:child_process';
import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { choosePorts } from '../../infra/stack/ports.ts';
import { connectionFromProperties, KafkaClient } from '../../shared/kafka/client.ts';
import { startServers } from './servers.ts';

const CERTIFICATE_ARGS = 'req -x509 -newkey rsa:2048 -nodes -days 1 -addext subjectAltName=IP:127.0.0.1';

/** Self-signed. */
export function makeCertificate(directory, name) {
  const [certFile, keyFile] = ['certificate', 'key'].map((part) => join(directory, `${name}-${part}.pem`));
  const args = [...CERTIFICATE_ARGS.split(' '), '-subj', `/CN=${name}`, '-keyout', keyFile, '-out', certFile];
  execFileSync('openssl', args, { stdio: 'pipe' });
  return { certFile, keyFile, cert: readFileSync(certFile, 'utf8'), key: readFileSync(keyFile, 'utf8') };
}

/**
 * A broker of its own, reached by SASL over TLS with a certificate that nobody else trusts. `more` may give it
 * `listeners`, each a name, a protocol and an address, and `settings`.
 */
export async function startSecureKafka(serverOptions = { only: ['kafka'] }, more = {}) {
  const servers = await startServers(serverOptions);
  const directory = join(servers.env.WEIR_STORAGE, '../kafka');
  const read = (name) => readFileSync(join(directory, name), 'utf8');
  const address = `127.0.0.1:${(await choosePorts(['kafka'], {})).kafka}`;
  const { certFile, keyFile, cert, key } = makeCertificate(directory, 'broker');
  const listeners = [['SECURE', 'SASL_SSL', address], ...(more.listeners ?? [])];
  try {
    const setting = (name) => new RegExp(`^${name}=(.*)$`, 'm').exec(read('server.properties'))[1];
    const jaas = (listener) => `listener.name.${listener}.scram-sha-512.sasl.jaas.config`;
    appendFileSync(join(directory, 'keystore.pem'), key + cert);
    const settings = [
      `listeners=${setting('listeners')},${listeners.map(([name, , at]) => `${name}://${at}`)}`,
      `listener.security.protocol.map=${setting('listener.security.protocol.map')},${listeners.map(([name, protocol]) => `${name}:${protocol}`)}`,
      `${jaas('secure')}=${setting(jaas('client'))}`,
      'ssl.keystore.type=PEM',
      'ssl.keystore.location=keystore.pem',
      ...(more.settings ?? []),
    ];
    appendFileSync(join(directory, 'server.properties'), `${settings.join('\n')}\n`);
    await servers.restart('kafka');
  } catch (error) {
    await servers.stop();
    throw error;
  }

  const properties = {
    'bootstrap.servers': address,
    'security.protocol': 'SASL_SSL',
    'sasl.mechanism': 'SCRAM-SHA-512',
    'sasl.username': servers.env.WEIR_KAFKA_USERNAME,
    'sasl.password': servers.env.WEIR_KAFKA_PASSWORD,
    'ssl.ca.pem': cert,
  };
  const client = new KafkaClient(connectionFromProperties(properties), 'test', pino({ level: 'silent' }));
  let stopping: Promise<void> | undefined;
  return {
    servers,
    certFile,
    keyFile,
    properties,
    client,
    stop: () => (stopping ??= client.close().then(() => servers.stop())),
  };
}
