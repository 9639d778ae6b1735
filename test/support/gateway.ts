import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pino } from 'pino';
import { expect } from 'vitest';
import { runGateway } from '../../gateway/run.ts';
import { migrate } from '../../infra/migrations/migrate.ts';
import { choosePorts, LOOPBACK } from '../../infra/stack/ports.ts';
import { decodeConfigRecord } from '../../shared/config/config-record.ts';
import { KafkaClient, ownKafkaConnection } from '../../shared/kafka/client.ts';
import { readToEnd } from '../../shared/kafka/follow.ts';
import { setSealingKeys } from '../../shared/sealing/seal.ts';
import { gatewaySettings, readSettings } from '../../shared/settings.ts';
import { TOPICS } from '../../shared/topics.ts';
import { login } from './api.ts';
import { WEIR_SEALING_KEY } from './servers.ts';

export const SHARDS = 2;
export const ADMIN = { clientId: 'admin', clientSecret: 'an admin+secret of 100% enough: length' };
export const quietLog = pino({ level: 'error' });

function settingsFor(env) {
  return readSettings(gatewaySettings, {
    WEIR_SEALING_KEY,
    WEIR_TOKEN_SECRET: '6f1d0c9b7a2e48f3b5d4c8a1e0f97b23',
    WEIR_ADMIN_CLIENT_SECRET: ADMIN.clientSecret,
    WEIR_SHARDS: String(SHARDS),
    ...env,
  });
}

export const openKafka = (env) => new KafkaClient(ownKafkaConnection(settingsFor(env)), 'test', quietLog);

/** A gateway in this process, with no matcher behind it. */
export async function startGateway(env) {
  const { port } = await choosePorts(['port'], {});
  const settings = settingsFor({ WEIR_PORT: String(port), ...env });
  setSealingKeys(settings);
  await migrate(settings.WEIR_POSTGRES_URL);
  const stopping = new AbortController();
  let running: Promise<void>;
  await new Promise((ready, reject) => {
    running = runGateway(settings, { signal: stopping.signal, log: quietLog, ready });
    running.catch(reject);
  });
  const url = `http://${LOOPBACK}:${port}`;
  const admin = await login(url, ADMIN);
  return {
    url,
    admin,
    /** A new subscriber's client, with its answer under `account`. */
    async subscriber(id, grants = { scenarios: '*', tags: '*' }, quotas = {}) {
      const { status, body: account } = await admin.post('/v1/subscribers', { id, grants, quotas });
      expect(status).toBe(201);
      return { ...(await login(url, account)), account };
    },
    async stop() {
      stopping.abort();
      await running;
    },
  };
}

export type TestGateway = Awaited<ReturnType<typeof startGateway>>;

export async function readPartition(kafka, topic, partition, decode) {
  const reader = kafka.openReader({ maxWaitMs: 10 });
  const records = [];
  const { earliestOffset: offset } = await kafka.admin.partitionOffsets(topic, partition);
  const from = { topic, partition, offset, signal: AbortSignal.timeout(60_000), log: quietLog };
  await readToEnd(reader, from, (fetched) =>
    fetched.forEach((record) => {
      records.push(decode(record));
    }),
  ).finally(reader.close);
  return records;
}

export const readConfigTopic = (kafka) => readPartition(kafka, TOPICS.config, 0, decodeConfigRecord);

/** Stands between a client and one of the test's servers, to take it away or to go silent. */
export async function startProxy(serverUrl) {
  const url = new URL(serverUrl);
  const serverPort = Number(url.port);
  const sockets = new Set();
  let mode = 'open';
  const proxy = createServer((client) => {
    if (mode === 'cut') return client.destroy();
    const server = connect(serverPort, LOOPBACK);
    for (const [from, to] of [
      [client, server],
      [server, client],
    ]) {
      sockets.add(from);
      from.setNoDelay().on('error', () => {});
      from.on('data', (bytes) => mode === 'open' && to.write(bytes));
      from.on('close', () => mode === 'open' && sockets.delete(from) && to.destroy());
    }
  });
  await once(proxy.listen(0, LOOPBACK), 'listening');
  url.port = String(proxy.address().port);
  const reset = (next) => {
    for (const socket of sockets) socket.destroy();
    sockets.clear();
    mode = next;
  };
  return {
    url: url.href,
    cut: () => reset('cut'),
    /** Connections stay open, and nothing passes: to each side, the other has frozen. */
    freeze: () => (mode = 'frozen'),
    restore: () => reset('open'),
    close() {
      reset('cut');
      proxy.close();
    },
  };
}
