import { afterAll, beforeAll, expect } from 'vitest';
import { CellTable } from '../../../shared/cells/cell-table.ts';
import { lastChangeNumber } from '../../../shared/database/change-config.ts';
import { type Database, openDatabase } from '../../../shared/database/database.ts';
import type { KafkaClient } from '../../../shared/kafka/client.ts';
import type { Appender } from '../../../shared/kafka/log.ts';
import { unseal } from '../../../shared/sealing/seal.ts';
import { convertSecrets } from '../../../shared/sealing/secrets.ts';
import { openStore } from '../../../shared/storage/open-store.ts';
import { eventually } from '../../support/eventually.ts';
import { openKafka, readConfigTopic, startGateway, type TestGateway } from '../../support/gateway.ts';
import { startServers, type TestServers } from '../../support/servers.ts';

export const SOURCE = {
  topics: ['signalling'],
  subject: 'msisdn',
  time: 'ts',
  cell: 'cell',
  fields: { rat: 'string', imsi: 'string', bytes: 'number' },
  identifying: ['imsi'],
};
export const LAKE = { circle: { lon: 120.1, lat: 30.1, radiusMeters: 500 } };
export let servers: TestServers;
export let gateway: TestGateway;
export let admin: TestGateway['admin'];
export let db: Database;
export let kafka: KafkaClient;
export let appender: Appender;

beforeAll(async () => {
  servers = await startServers();
  gateway = await startGateway(servers.env);
  admin = gateway.admin;
  db = openDatabase(servers.env.WEIR_POSTGRES_URL);
  kafka = openKafka(servers.env);
  appender = kafka.openAppender();
  await db.query(
    "INSERT INTO stored_versions (key, job, attempt, state) VALUES ('tags/crm', 'test', 1, 'live')",
  );
  await db.query(
    "INSERT INTO tag_sets (id, directory, tags, subjects, job) VALUES ('crm', 'tags/crm', $1, 0, 'test')",
    [
      JSON.stringify([
        { name: 'age', type: 'number' },
        { name: 'segment', type: 'string' },
      ]),
    ],
  );
  await admin.put('/v1/sources/signalling', SOURCE);
  await admin.put('/v1/scenarios/any-event', { source: 'signalling', kind: 'event' });
  await admin.put('/v1/scenarios/area-enter', { source: 'signalling', kind: 'enter' });
});

afterAll(async () => {
  await gateway?.stop();
  await Promise.all([db?.close(), kafka?.close()]);
  await servers?.stop();
});

export async function installCells(file, rows) {
  await openStore(servers.env.WEIR_STORAGE).put(file, CellTable.from(rows).encode());
  await db.query("INSERT INTO stored_versions (key, job, attempt, state) VALUES ($1, 'test', 1, 'live')", [
    file,
  ]);
  await db.query('INSERT INTO cell_table (file) VALUES ($1) ON CONFLICT (only_row) DO UPDATE SET file = $1', [
    file,
  ]);
}

export function expectProblem({ status, body, headers }, expectedStatus, code, ...paths) {
  expect({ status, code: body?.code, paths: body?.errors?.map(({ path }) => path) }).toEqual({
    status: expectedStatus,
    code,
    paths,
  });
  expect(headers.get('content-type')).toMatch(/^application\/problem\+json/);
}
export const expectInvalid = (answer, ...paths) => expectProblem(answer, 422, 'invalid-request', ...paths);

/** An entity's newest version, as the matchers will get it. */
export async function published(kind, key) {
  const last = await lastChangeNumber(db);
  return eventually(async () => {
    const changes = (await readConfigTopic(kafka)).flatMap((record) => record.change ?? []);
    expect(changes.at(-1).number).toBeGreaterThanOrEqual(last);
    const newest = changes.findLast((change) => change.kind === kind && change.key === key);
    return newest && convertSecrets(newest, unseal).value;
  });
}
