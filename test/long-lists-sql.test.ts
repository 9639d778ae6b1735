import { DuckDBInstance } from '@duckdb/node-api';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { PATTERN_MACROS, patternSql } from '../archiver/reconcile/pattern-sql.ts';
import { literal } from '../archiver/workspace.ts';
import { passes } from '../shared/filter/evaluate.ts';
import { parseFilter } from '../shared/filter/parse-pattern.ts';
import { viewOf } from '../shared/filter/value-test.ts';
import { Parameters, valueSql } from '../tag-loader/audiences/sql.ts';
import { longList, longListValue } from './support/long-filters.ts';

const VIEWS = { exact: 'exact', caseless: 'caseless', address: 'address' } as const;
const values = [...fc.sample(longListValue, { seed: 1, numRuns: 200 }), 'a <777> b', 2331.5];
const lists = [
  ...fc.sample(longList, { seed: 2, numRuns: 30 }),
  Array.from({ length: 9000 }, (_, i) => ({ wildcard: `*<${i}>*` })),
  Array.from({ length: 1000 }, (_, i) => ({ numeric: ['>', 3 * i, '<=', 3 * i + 1] })),
];
const passingOf = (x) => {
  const filter = parseFilter({ x });
  return values.flatMap((x, place) => (passes(filter, { x }) ? place : []));
};

let instance: DuckDBInstance;
let connection: Awaited<ReturnType<DuckDBInstance['connect']>>;

beforeAll(async () => {
  // With a term for each wildcard, the longest list needs over a gigabyte.
  instance = await DuckDBInstance.create(':memory:', { memory_limit: '200MB', threads: '1' });
  connection = await instance.connect();
  const rows = values.map((value, place) => {
    const isText = typeof value === 'string';
    const views = Object.values(VIEWS).map((view) =>
      isText ? literal(viewOf(value.normalize(), view) ?? '') : 'NULL',
    );
    return `(${place}, ${literal(JSON.stringify(value))}::JSON, ${isText ? 'NULL' : value}::DOUBLE, ${views})`;
  });
  await connection.run(`${PATTERN_MACROS}
    CREATE TABLE given AS FROM (VALUES ${rows}) AS rows (place, json, number, exact, caseless, address)`);
});

afterAll(() => {
  connection.closeSync();
  instance.closeSync();
});

async function placesWhere(condition, { values, types } = new Parameters()) {
  const result = await connection.runAndReadAll(
    `SELECT place FROM given WHERE ${condition} ORDER BY 1`,
    values,
    types,
  );
  return result.getRows().flat();
}

test("an audience's SQL passes what the matcher does", async () => {
  for (const x of lists) {
    const [{ tests }] = parseFilter({ x }).patterns;
    const parameters = new Parameters();
    const [ofText, ofNumber] = [VIEWS, { number: 'number' }].map((each) => valueSql(tests, each, parameters));
    const places = await placesWhere(
      `CASE WHEN number IS NULL THEN ${ofText} ELSE ${ofNumber} END`,
      parameters,
    );
    expect(places, JSON.stringify(x.slice(0, 200))).toEqual(passingOf(x));
  }
});

test("a reconciliation's SQL passes what the matcher does", async () => {
  // It does not decide CIDR blocks.
  for (const x of lists.map((list) => [1, ...list.filter((entry) => !entry.cidr)])) {
    const places = await placesWhere(patternSql({ x }, () => 'json'));
    expect(places, JSON.stringify(x.slice(0, 200))).toEqual(passingOf(x));
  }
});

test("a reconciliation's SQL takes a long $or on one field as one list, and declines one on many", async () => {
  const $or = Array.from({ length: 999 }, (_, i) => ({ event: { x: [{ wildcard: `*<${i}>*` }] } }));
  const sql = patternSql({ $or: [...$or, { 'event.x': [2331.5], y: [{ exists: true }] }] }, () => 'json');
  expect(await placesWhere(sql)).toEqual([values.indexOf('a <777> b'), values.indexOf(2331.5)]);
  const pairs = $or.slice(0, 151).map((branch) => ({ ...branch, y: [1] }));
  expect(() => patternSql({ $or: pairs }, () => 'json')).toThrow('it tests over 300 fields');
});
