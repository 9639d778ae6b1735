import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import fc from 'fast-check';
import { afterAll, describe, expect, it } from 'vitest';
import { firstLayout } from '../shared/layout.ts';
import { openStore } from '../shared/storage/open-store.ts';
import { subjectOf } from '../shared/subject.ts';
import { openTagShard } from '../shared/tags/open-tag-shard.ts';
import { buildTagSet } from './build-tag-set.ts';

const SHARDS = 2;
const scratch = mkdtempSync(join(tmpdir(), 'weir-partial-'));
afterAll(() => rmSync(scratch, { recursive: true }));
const store = openStore(scratch);
let versions = 0;

const buildFile = (path, options = {}) =>
  buildTagSet(path, { key: 'id', firstShardCount: SHARDS, store, directory: `v${versions++}`, ...options });

function build(content, options) {
  writeFileSync(join(scratch, 'table'), content);
  return buildFile(join(scratch, 'table'), options);
}

const jsonLines = (rows) => rows.map((row) => JSON.stringify(row)).join('\n');

/** The whole version, as subject → tags. */
async function contents(set) {
  const names = set.tags.map(({ name }) => name);
  const subjects = {};
  for (let index = 0; index < SHARDS; index++) {
    const shard = await openTagShard(store, set.directory, { ...firstLayout(SHARDS), index });
    await shard.keepColumns(names);
    for (let row = 0; row < shard.index.size; row++) {
      const key = shard.index.keyAt(row);
      const values = names.map((name) => [name, shard.column(name).valueAt(shard.rowOf(key))]);
      subjects[subjectOf(key)] = Object.fromEntries(values);
    }
  }
  return subjects;
}

describe('lists', () => {
  const types = new Map([
    ['likes', 'string[]'],
    ['plans', 'number[]'],
  ]);
  const expected = { 1: { likes: ['golf', '茶'], plans: [5, 1.5] }, 2: { likes: ['golf'] }, 3: {} };

  it('are the same from separated text, JSON in a cell, JSON Lines and Parquet', async () => {
    const rows = [{ id: 1, ...expected[1] }, { id: 2, likes: ['golf', null], plans: [] }, { id: 3 }];
    const sets = [
      await build('id,likes,plans\n1, golf | 茶 |,05|1.5\n2,golf,|\n3,,', { types, separator: '|' }),
      await build('id;likes;plans\n1;["golf","茶"];[5,1.5]\n2;["golf"];[]\n3;;', { types }),
      await build(jsonLines(rows)),
    ];
    const parquet = join(scratch, 'table.parquet');
    const duck = await (await DuckDBInstance.create()).connect();
    await duck.run(`COPY (FROM (VALUES (1, ['golf', '茶'], [5, 1.5]), (2, ['golf'], []), (3, NULL, NULL))
      AS t(id, likes, plans)) TO '${parquet}'`);
    duck.closeSync();
    for (const set of [...sets, await buildFile(parquet)]) {
      expect(new Map(set.tags.map(({ name, type }) => [name, type]))).toEqual(types);
      expect(await contents(set)).toEqual(expected);
    }
  });

  it('keep long ids exact, take a lone value as a list, and leave deeper arrays as text', async () => {
    const set = await build(
      '{"id":1,"sims":[89860123456789012345],"deep":[{"a":1}],"none":[]}\n{"id":2,"sims":7,"deep":[]}',
    );
    expect(set.tags.map(({ type }) => type)).toEqual(['string[]', 'string', 'string[]']);
    expect(await contents(set)).toEqual({
      1: { sims: ['89860123456789012345'], deep: '[{"a":1}]' },
      2: { sims: ['7'], deep: '[]' },
    });
  });

  it.each([
    ['id,likes,plans\n1,a|b,', undefined, 'line 2: "likes" is a list, but "a|b" is not a JSON array'],
    ['id,likes,plans\n1,,1|x', '|', 'line 2: "plans" is "x", not a number'],
    ['id,likes,plans\n1,a|b,\n1,a|c,', '|', 'another "likes": ["a","c"], not ["a","b"]'],
  ])('refuse %j', async (table, separator, cause) => {
    await expect(build(table, { types, separator })).rejects.toThrow(cause);
  });
});

describe('rows that take the shortcut', () => {
  const cells = {
    number: [
      '0',
      '7',
      '12.50',
      '0.5',
      '0.0000001',
      '99999999',
      '123456789',
      '1234567.8',
      '12345678.9',
      '-3',
      '1.234',
      ' 4',
    ],
    text: ['a', '"a"', ' a ', '"""a"', '"a,b;c"', '"a\nb"', 'a"b', '浙', '007', '1.', '.5', '1.2.3'],
    blank: ['', '""', '\\N', '"\\N"', ' '],
  };
  const column = (...kinds) => fc.constantFrom(...kinds.flatMap((kind) => cells[kind]));
  const outcome = (table) =>
    build(table).then(async (set) => [set.tags, set.warnings, await contents(set)], String);

  it('are read as all others are', async () => {
    const row = fc.tuple(column('number', 'blank'), column('text', 'blank'), column('number', 'text'));
    const lastLine = fc.constantFrom(
      '',
      '1,1,a',
      '1,1,a,1,1',
      '1,9,"a"x,1',
      '1,9,"a',
      'n,id,t,late',
      '1,,a,1',
      '7,100,a,7',
    );
    const property = fc.asyncProperty(
      fc.array(row, { minLength: 20, maxLength: 40 }),
      fc.constantFrom(',', ';'),
      fc.constantFrom('\n', '\r\n'),
      lastLine,
      async (rows, delimiter, lineEnd, last) => {
        // The shortcut knows only what earlier chunks held, so the rows come twice with a chunk between. The last
        // column turns out to be text only in the end.
        const lines = (first, isLate) => rows.map(([n, t, late], i) => [n, first + i, t, isLate ? late : 1]);
        const filler = [['', 1, ' '.repeat(70_000), '']];
        const body = [...lines(100, false), ...filler, ...lines(200, true), last.split(',')];
        const write = (header) => [header, ...body].map((fields) => fields.join(delimiter)).join(lineEnd);
        const header = ['n', 'id', 't', 'late'];
        // An unnamed last column keeps every row off the shortcut.
        const [taken, notTaken] = [await outcome(write(header)), await outcome(write([...header, '']))];
        if (last === '1,1,a,1,1') expect(taken).toContain('has 5 fields');
        else expect(taken).toEqual(notTaken);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });
});

describe('a partial load', () => {
  it('gives what the same edits give on plain objects', async () => {
    const values = {
      age: fc.integer({ min: -3, max: 1e9 }),
      city: fc.constantFrom('a', 'b', '杭州'),
      likes: fc.array(fc.constantFrom('x', 'y'), { minLength: 1, maxLength: 3 }),
    };
    const id = fc.constantFrom('1', '01', '+1', '2', 'a', 'b', 'ab'.repeat(16));
    const tags = Object.fromEntries(Object.entries(values).map(([name, each]) => [name, fc.option(each)]));
    const rows = fc.uniqueArray(fc.record({ id, ...tags }, { requiredKeys: ['id'] }), {
      selector: (row) => row.id,
      minLength: 1,
    });
    const steps = fc.array(fc.tuple(fc.constantFrom('update', 'columns', 'delete'), rows), { maxLength: 4 });
    const property = fc.asyncProperty(steps, async (edits) => {
      const model = { 1: { age: 1, city: 'a' }, a: { age: 2, city: 'b' } };
      let old = await build('id,age,city\n1,1,a\na,2,b');
      for (const [mode, table] of edits) {
        const columns = new Set(table.flatMap(({ id, ...row }) => Object.keys(row)));
        if (columns.size === 0) continue;
        const typesIfEmpty = new Map(Object.entries({ age: 'number', likes: 'string[]' }));
        old = await build(jsonLines(table), { partial: { mode, old }, typesIfEmpty });
        if (mode === 'columns')
          for (const row of Object.values(model)) for (const name of columns) delete row[name];
        for (const { id, ...row } of table) {
          if (mode === 'delete') delete model[id];
          else
            model[id] = JSON.parse(
              JSON.stringify({ ...model[id], ...row }, (_, value) => value ?? undefined),
            );
        }
        expect(await contents(old)).toEqual(model);
        expect(old.subjects).toBe(Object.keys(model).length);
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 40 });
  });

  it('keeps types in an update, and may change them with whole columns', async () => {
    const old = await build('id,age,zip\n1,30,a1\n2,40,b2');
    const load = (mode, table, options) => build(table, { partial: { mode, old }, ...options });
    expect(await contents(await load('update', 'id,zip,age\n1,12,'))).toEqual({
      1: { zip: '12' },
      2: { age: 40, zip: 'b2' },
    });
    expect(await contents(await load('update', 'id,AGE\n1,31'))).toMatchObject({ 1: { age: 31 } });
    await expect(load('update', 'id,age\n1,old')).rejects.toThrow('line 2: "age" is "old", not a number');
    await expect(load('update', 'id,age\n1,1', { types: new Map([['age', 'string']]) })).rejects.toThrow(
      'cannot change the type of "age"',
    );
    await expect(load('update', '{"id":1}\n{"age":1}')).rejects.toThrow('line 2: "id" is empty');
    expect(await contents(await load('columns', 'id,zip\n1,12'))).toEqual({
      1: { age: 30, zip: 12 },
      2: { age: 40 },
    });
    expect(await contents(await load('delete', 'id\n1\n9'))).toEqual({ 2: { age: 40, zip: 'b2' } });
  });
});
