import { execFileSync } from 'node:child_process';
import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { choosePorts } from '../../infra/stack/ports.ts';
import { connectionFromProperties, KafkaClient } from '../../shared/kafka/client.ts';
import { startServers } from './servers.ts';

const CERTIFICATE_ARGS =
  'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=broker -addext subjectAltName=IP:127.0.0.1 ' +
  '-keyout key.pem -out certificate.pem';

/** A broker of its own, reached by SASL over TLS with a certificate that nobody else trusts. */
export async function startSecureKafka(serverOptions = { only: ['kafka'] }) {
  const servers = await startServers(serverOptions);
  const directory = join(servers.env.WEIR_STORAGE, '../kafka');
  const read = (name) => readFileSync(join(directory, name), 'utf8');
  const address = `127.0.0.1:${(await choosePorts(['kafka'], {})).kafka}`;
  try {
    execFileSync('openssl', CERTIFICATE_ARGS.split(' '), { cwd: directory, stdio: 'pipe' });
    const setting = (key) => new RegExp(`^${key}=(.*)$`, 'm').exec(read('server.properties'))[1];
    const jaas = (listener) => `listener.name.${listener}.scram-sha-512.sasl.jaas.config`;
    appendFileSync(join(directory, 'keystore.pem'), read('key.pem') + read('certificate.pem'));
    const settings = [
      `listeners=${setting('listeners')},SECURE://${address}`,
      `listener.security.protocol.map=${setting('listener.security.protocol.map')},SECURE:SASL_SSL`,
      `${jaas('secure')}=${setting(jaas('client'))}`,
      'ssl.keystore.type=PEM',
      'ssl.keystore.location=keystore.pem',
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
    'ssl.ca.pem': read('certificate.pem'),
  };
  const client = new KafkaClient(connectionFromProperties(properties), 'test', pino({ level: 'silent' }));
  let stopping: Promise<void> | undefined;
  const [certFile, keyFile] = ['certificate.pem', 'key.pem'].map((name) => join(directory, name));
  return {
    servers,
    certFile,
    keyFile,
    properties,
    client,
    stop: () => (stopping ??= client.close().then(() => servers.stop())),
  };
}
