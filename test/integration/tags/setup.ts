import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { afterAll, beforeAll, expect } from 'vitest';
import { lastChangeNumber } from '../../../shared/database/change-config.ts';
import { type Database, openDatabase } from '../../../shared/database/database.ts';
import type { KafkaClient } from '../../../shared/kafka/client.ts';
import type { Appender } from '../../../shared/kafka/log.ts';
import { firstLayout } from '../../../shared/layout.ts';
import { encodeStatusRecord } from '../../../shared/status/status-record.ts';
import { openStore } from '../../../shared/storage/open-store.ts';
import { shardHolding } from '../../../shared/storage/shard-files.ts';
import type { Store } from '../../../shared/storage/store.ts';
import { toSubjectKey } from '../../../shared/subject.ts';
import { openTagShard } from '../../../shared/tags/open-tag-shard.ts';
import { TOPICS } from '../../../shared/topics.ts';
import { eventually } from '../../support/eventually.ts';
import { openKafka, readConfigTopic, SHARDS, startGateway, type TestGateway } from '../../support/gateway.ts';
import { startServers, type TestServers } from '../../support/servers.ts';
import { buildWeir, WEIR_MAIN } from '../../support/stack.ts';

export let servers: TestServers;
export let gateway: TestGateway;
export let admin: TestGateway['admin'];
export let db: Database;
export let store: Store;
let kafka: KafkaClient;
let appender: Appender;
const loaders = new Set();

export function startLoader(env = {}) {
  const loader = spawn(process.execPath, [WEIR_MAIN, 'tag-loader'], {
    env: { ...process.env, ...servers.env, WEIR_LOG_LEVEL: 'error', ...env },
  });
  loader.output = '';
  for (const stream of [loader.stdout, loader.stderr]) stream.on('data', (text) => (loader.output += text));
  loaders.add(loader);
  return loader;
}

export async function stopLoader(loader, signal) {
  loaders.delete(loader);
  loader.kill(signal);
  return (await once(loader, 'exit'))[0];
}

export const stopLoaders = () => Promise.all([...loaders].map((loader) => stopLoader(loader, 'SIGKILL')));

beforeAll(async () => {
  [servers] = await Promise.all([startServers(), buildWeir()]);
  gateway = await startGateway(servers.env);
  admin = gateway.admin;
  db = openDatabase(servers.env.WEIR_POSTGRES_URL);
  store = openStore(servers.env.WEIR_STORAGE);
  kafka = openKafka(servers.env);
  appender = kafka.openAppender();
});

afterAll(async () => {
  await stopLoaders();
  await gateway?.stop();
  await Promise.all([db?.close(), kafka?.close()]);
  await servers?.stop();
});

/** Under the content type that curl sends by default. */
export async function upload(path, body) {
  const answer = await admin.put(path, body, { 'content-type': 'application/x-www-form-urlencoded' });
  expect(answer).toMatchObject({ status: 202 });
  return answer.body.job;
}

export const jobOf = async (id) => (await admin.get(`/v1/jobs/${id}`)).body;

/** Waits until the loader is done with it. No matcher runs here, so it has not succeeded yet. */
export function settled(id) {
  return eventually(async () => {
    const job = await jobOf(id);
    expect(job.result ?? job.error).toBeDefined();
    return job;
  });
}

export const load = async (path, body) => settled(await upload(path, body));
export const keysIn = async (folder) => (await store.list(folder)).map(({ key }) => key);
export const filesOf = async (attempt) => (await keysIn('tag-set')).filter((key) => key.includes(attempt));

/** The values that matchers are sent for an entity, oldest first. */
export async function published(kind, key) {
  const last = await lastChangeNumber(db);
  return eventually(async () => {
    const changes = (await readConfigTopic(kafka)).flatMap(({ change }) => change ?? []);
    expect(changes.at(-1).number).toBeGreaterThanOrEqual(last);
    return changes.filter((change) => change.kind === kind && change.key === key).map(({ value }) => value);
  });
}

export async function tagIn(set, subject, name) {
  const key = toSubjectKey(subject);
  const shard = await openTagShard(store, set.directory, shardHolding(key, firstLayout(SHARDS)));
  await shard.keepColumns([name]);
  return shard.column(name).valueAt(shard.rowOf(key));
}

/** The tag of subject 1 in each version of a set, which is named after its one tag. */
export async function history(name) {
  return Promise.all((await published('tag-set', name)).map((set) => tagIn(set, '1', name)));
}

export const uploadValue = (name, value) => upload(`/v1/tag-sets/${name}?key=id`, `id,${name}\n1,${value}\n`);

export function report(shard, configNumber) {
  const record = { type: 'shard', shard, configNumber, checkpointedConfigNumber: 0, sources: [] };
  return appender.append(TOPICS.status, 0, [encodeStatusRecord(record)]);
}
