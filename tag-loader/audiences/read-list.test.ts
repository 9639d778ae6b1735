import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { DuckDBInstance } from '@duckdb/node-api';
import { afterAll, expect, test } from 'vitest';
import { subjectOf } from '../../shared/subject.ts';
import { openList } from './read-list.ts';

const folder = mkdtempSync(join(tmpdir(), 'weir-list-'));
const path = join(folder, 'list');
afterAll(() => rmSync(folder, { recursive: true }));

async function read(content, options = {}) {
  if (content !== undefined) writeFileSync(path, content);
  const list = await openList(path, options);
  const subjects = [];
  for await (const { keys } of list.batches()) subjects.push(...keys.map(subjectOf));
  return { subjects, warnings: list.warnings };
}

test.each([
  ['no header', '0139\n+140\n'],
  ['a BOM, CRLF, padding and blank lines', '\ufeff\r\n 0139 \r\n\r\n"+140"'],
  ['trailing commas', '0139,\n+140,\n'],
  ['a header', 'MSISDN\n0139\n+140\n'],
  ['a Chinese header', '手机号码\n0139\n+140\n'],
  ['a title above the header', 'Campaign 2026\n\nphone\n0139\n+140\n'],
  ['one likely column of several', 'name;mobile\nAl;0139\nBo;+140\n'],
  ['JSON Lines', '{"7": "0139"}\n{"7": "+140"}\n'],
  ['gzip', gzipSync('0139\n+140\n')],
])('%s', async (_, content) => {
  expect(await read(content)).toEqual({ subjects: ['0139', '+140'], warnings: [] });
});

test("Parquet's column name is never a subject", async () => {
  const duckdb = await DuckDBInstance.create();
  await (await duckdb.connect()).run(`COPY (SELECT 139 AS "0") TO '${path}' (FORMAT parquet)`);
  duckdb.closeSync();
  expect((await read(undefined)).subjects).toEqual(['139']);
});

test('a doubtful first row is reported, and can be decided', async () => {
  expect(await read('who\n1\n2')).toEqual({
    subjects: ['1', '2'],
    warnings: [expect.stringContaining('a header')],
  });
  expect(await read('al\nbo')).toEqual({
    subjects: ['al', 'bo'],
    warnings: [expect.stringContaining('a subject')],
  });
  expect((await read('ab-1\n2')).subjects).toEqual(['ab-1', '2']);
  expect((await read('who\n1', { header: false })).subjects).toEqual(['who', '1']);
  expect((await read('al\nbo', { header: true })).subjects).toEqual(['bo']);
  expect((await read('a,b\n1,2', { key: 'b' })).subjects).toEqual(['2']);
  expect((await read('139')).subjects).toEqual(['139']);
});

test('no part of a folder loses its first subject', async () => {
  const parts = mkdtempSync(join(folder, 'parts-'));
  for (const [name, text] of Object.entries({ _SUCCESS: 'x', a: '1\n2', b: '', c: '3' }))
    writeFileSync(join(parts, name), text);
  const subjects = [];
  for await (const { keys } of (await openList(parts, {})).batches()) subjects.push(...keys.map(subjectOf));
  expect(subjects).toEqual(['1', '2', '3']);
});

test('subjects lose the prefix that events lose', async () => {
  const countryPrefix = { countryCode: '86', nationalLength: 4 };
  expect((await read('+861390\n861391\n1392', { countryPrefix })).subjects).toEqual(['1390', '1391', '1392']);
});

test.each([
  ['a,b\n1,2', 'key=COLUMN'],
  ['1.39E+10\n139', 'line 1'],
  ['139\n1.39E+10', 'reformatted as a number'],
  ['{"filter": {"tags": {"age": [1]}}}', 'Content-Type: application/json'],
])('refuses %j', async (content, cause) => {
  await expect(read(content)).rejects.toThrow(cause);
});
