import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { expect } from 'vitest';
import { cellsCsv, inventPeople, tagsCsv } from '../../../infra/demo/city.ts';
import { openDatabase } from '../../../shared/database/database.ts';
import { setSealingKeys } from '../../../shared/sealing/seal.ts';
import { eventually } from '../../support/eventually.ts';
import { answered, connect, ok } from '../../support/live.ts';
import { startStack } from '../../support/stack.ts';

export const MINUTE = 60_000;
export const T0 = Date.parse('2026-05-01T10:00:00Z');
export const iso = (timeMs) => new Date(timeMs).toISOString();
export const DAY = `from=${iso(T0 - 600 * MINUTE)}&to=${iso(T0 + 600 * MINUTE)}`;
export const people = inventPeople().filter((_, index) => index < 600);
export let stack, weir, admin, db;

export async function startHistory(settings = {}) {
  const env = {
    WEIR_ARCHIVE_INTERVAL_MS: '1000',
    WEIR_MONITOR_INTERVAL_MS: '1000',
    WEIR_CHECKPOINT_INTERVAL_MS: '500',
    ...settings,
  };
  stack = await startStack({ matchers: 2, shards: 4, env });
  setSealingKeys(stack.env);
  weir = await connect(stack);
  admin = weir.admin;
  db = openDatabase(stack.env.WEIR_POSTGRES_URL);
  await Promise.all([
    weir.upload('/v1/cells', `${cellsCsv().trimEnd()}\nin,120,30\nout,121,30`),
    weir.upload('/v1/tag-sets/city?key=msisdn', tagsCsv(people)),
    weir.upload(
      '/v1/tag-sets/crm?key=id',
      'id,province,secret\nann,江苏,1\nbob,浙江,2\ncat,江苏,3\ndan,江苏,4\neve,江苏,5',
    ),
  ]);
}

export async function stopHistory() {
  await Promise.all([weir?.close(), db?.close()]);
  await stack?.stop();
}

export const reconcile = (body) =>
  answered(admin, admin.post('/v1/reconciliations', { hours: 1000, ...body }));

/** The error of a backtest or the like, given the call that starts it. */
export async function failure(api, call) {
  const { status, body, headers } = await call;
  expect(status, JSON.stringify(body)).toBe(202);
  const inquiry = await eventually(async () => {
    const found = await ok(api.get(headers.get('location')));
    expect(found.finishedAt).toBeDefined();
    return found;
  });
  expect(inquiry.result).toBeUndefined();
  return inquiry.error;
}

export const sourceOf = (id) => ({
  topics: [id],
  subject: 'id',
  time: 'ts',
  timeFormat: 'epoch-ms',
  cell: 'cell',
  fields: { n: 'number' },
  latenessSeconds: 0,
  startFrom: 'earliest',
});

/** A source with the scenarios ID (every event) and ID-dwell. The result sends [subject, minute, cell, n] and waits. */
export async function openFeed(id, settings = {}) {
  await weir.kafka.admin.ensureTopic({ name: id, partitions: 1 });
  await ok(admin.put(`/v1/sources/${id}`, { ...sourceOf(id), ...settings }));
  await ok(admin.put(`/v1/scenarios/${id}`, { source: id, kind: 'event' }));
  await ok(admin.put(`/v1/scenarios/${id}-dwell`, { source: id, kind: 'dwell' }));
  let count = 0;
  return async (events, { waits = true } = {}) => {
    await weir.produce(
      id,
      0,
      events.map(([id, minute, cell = 'in', n], index) => ({
        id,
        ts: T0 + Math.round(minute * MINUTE),
        cell,
        n: n ?? count + index + 1,
      })),
    );
    count += events.length;
    if (waits) await weir.untilSettled(id, count);
  };
}

/** One row of figures over the archive's files of a source. */
export async function archived(table, source, select) {
  const files = await db.query(
    "SELECT key FROM archive_files JOIN sources ON serial = source_serial WHERE state = 'live' AND table_name = $1 AND id = $2",
    [table, source],
  );
  const paths = files.map(({ key }) => `'${join(stack.env.WEIR_STORAGE, key)}'`);
  const connection = await (await DuckDBInstance.create()).connect();
  const [row] = (
    await connection.runAndReadAll(`SELECT ${select} FROM read_parquet([${paths}])`)
  ).getRowObjectsJson();
  return { ...row, files: files.length };
}

/** Has retention take a source's files from before this minute. A merge may write one that has not been aged. */
export const ageOut = (source, minute) =>
  eventually(async () => {
    const aged = await db.query(
      `UPDATE archive_files SET archived_at = now() - interval '8 days' FROM sources
       WHERE serial = source_serial AND id = $1 AND state = 'live' AND hour < $2 RETURNING key`,
      [source, (T0 + minute * MINUTE) / (60 * MINUTE)],
    );
    expect(aged).toEqual([]);
  });
