/** Tables as people join them, and as R, pandas and databases' clients write them. */

import { describe, expect, it, vi } from 'vitest';
import { replayFiles } from '../infra/plans/replay-files.ts';
import { openStore } from '../shared/storage/open-store.ts';
import { ONLY_SHARD } from '../shared/storage/shard-files.ts';
import { openTagShard } from '../shared/tags/open-tag-shard.ts';
import { tableFiles } from '../test/support/table-files.ts';
import { openList } from './audiences/read-list.ts';
import { buildTagSet } from './build-tag-set.ts';
import { readCellTable } from './cells/read-cells.ts';

const { folder, saved, xlsx } = tableFiles();
const store = openStore(folder);
let versions = 0;

/** Each tag's values for the subjects 1, 2 and so on. */
async function tagsOf(path, options = {}) {
  const set = await buildTagSet(path, {
    key: 'id',
    firstShardCount: 1,
    store,
    directory: `v${versions++}`,
    ...options,
  });
  const shard = await openTagShard(store, set.directory, ONLY_SHARD);
  const names = set.tags.map(({ name }) => name);
  await shard.keepColumns(names);
  const rows = Array.from({ length: set.subjects }, (_, at) => shard.rowOf(11 + at));
  const valuesOf = (name) => rows.map((row) => shard.column(name).valueAt(row) ?? null);
  return { ...Object.fromEntries(names.map((name) => [name, valuesOf(name)])), warnings: set.warnings };
}

describe('files joined end to end', () => {
  it('are refused if their columns are in another order', async () => {
    await expect(tagsOf(saved('id,a,b\n1,x,y\nid,b,a\n2,y,x'))).rejects.toThrow(
      'line 3 is a header with other',
    );
  });

  it('may have their header in another case', async () => {
    expect(await tagsOf(saved('id,n\n1,5\nID,N\n2,6'))).toEqual({ n: [5, 6], warnings: [] });
  });

  it("may have their columns' names as values", async () => {
    expect(await tagsOf(saved('id,golf,tea\n1,golf,tea'))).toMatchObject({ golf: ['golf'], tea: ['tea'] });
  });
});

it('keeps a subject that differs only in case from the first of a list', async () => {
  const keys = [];
  const list = await openList(saved('Ab1\nab1\n'), { countryPrefix: {} });
  for await (const batch of list.batches()) keys.push(...batch.keys);
  expect(keys).toEqual(['Ab1', 'ab1']);
});

it('says so if it passes over a full row above the header', async () => {
  const { warnings } = await tagsOf(saved('ann,5\nid,n\n1,6'));
  expect(warnings).toEqual([expect.stringContaining('line 1 lies above the header')]);
});

it.each([
  ['psql', ' id | n \n----+---\n  1 | 5\n  2 |\n(2 rows)\n'],
  ['sqlcmd', 'id,n\n--,-\n1,5\n2,NULL\n\n(2 rows affected)\n'],
  ['SQL*Plus', '\nID ,n\n---,---\n  1,  5\n  2,\n\n2 rows selected.\n'],
  ["Python's json", '{"id":1,"n":5}\n{"id":2,"n":NaN}\n'],
  ['Go', 'id,n\n1,5\n2,<nil>\n'],
])('reads what %s writes', async (_, text) => {
  expect(await tagsOf(saved(text))).toEqual({ n: [5, null], warnings: [] });
});

describe('Namibia', () => {
  it('is told from a missing value by its quotes', async () => {
    const tags = await tagsOf(saved('"id","land","n"\n1,"NA",5\n2,NA,NA\n3,"NA",NA\n'));
    expect(tags).toMatchObject({ land: ['NA', null, 'NA'], n: [5, null, null] });
  });

  it('is kept by naming other marks, while numbers stay numbers', async () => {
    const tags = await tagsOf(saved('id,land,n\n1,NA,5\n2,ZA,NA\n3,NULL,NULL'), { missing: ['NULL'] });
    expect(tags).toEqual({ land: ['NA', 'ZA', null], n: [5, null, null], warnings: [] });
  });

  it('is kept in a column that has nothing else', async () => {
    expect(await tagsOf(saved('id,land\n1,NA'), { missing: ['NULL'] })).toMatchObject({ land: ['NA'] });
  });
});

it('does not pool the code 12E3 with 12000', async () => {
  expect(await tagsOf(saved('id,code,n\n1,12E3,1e3\n2,12000,2e+05'))).toMatchObject({
    code: ['12E3', '12000'],
    n: [1000, 200_000],
  });
});

it("doubts a spreadsheet's 1.200 only where it is text", async () => {
  const path = xlsx([
    ['id', 'typed', 'stored'],
    ['1', '1.200', [1.234]],
    ['2', '2.345', [950]],
  ]);
  await expect(tagsOf(path)).rejects.toThrow('could be 1200');
  expect(await tagsOf(path, { decimalMark: 'comma' })).toMatchObject({
    typed: [1200, 2345],
    stored: [1.234, 950],
  });
  expect(await tagsOf(path, { decimalMark: 'point' })).toMatchObject({ typed: [1.2, 2.345] });
});

it("reads a spreadsheet's text 1,234.5 as the number that it shows", async () => {
  expect(
    await tagsOf(
      xlsx([
        ['id', 'n'],
        ['1', '1,234.5'],
        ['2', [7]],
      ]),
    ),
  ).toEqual({ n: [1234.5, 7], warnings: [] });
});

it("reads a cell's 7.0 as an event's is read", async () => {
  const read = async (text) => (await readCellTable(saved(text), { cell: ['lac', 'ci'] })).cells.encode();
  expect(await read('lac,ci,lon,lat\n11.0,7.0,3,4')).toEqual(await read('lac,ci,lon,lat\n11,7,3,4'));
});

it.each([
  ['571', 1],
  ['0571', 0],
])('a replay of the subject 0571 with tags for %s warns %i times', async (id, count) => {
  const plan = saved('{"sources": {"s": {"topics": ["t"], "subject": "id", "time": "t"}}}');
  const events = [saved('id,t\n0571,2025-03-04T11:00Z')];
  const said = vi.spyOn(console, 'error').mockImplementation(() => {});
  await replayFiles(plan, { events, tags: saved(`id,n\n${id},5`), tagKey: 'id' });
  const warnings = said.mock.calls.flat();
  said.mockRestore();
  expect(warnings).toEqual(Array(count).fill(expect.stringContaining('no event\'s subject, such as "0571"')));
});
