import { describe, expect, it } from 'vitest';
import { openStore } from '../shared/storage/open-store.ts';
import { ONLY_SHARD } from '../shared/storage/shard-files.ts';
import { openTagShard } from '../shared/tags/open-tag-shard.ts';
import { tableFiles } from '../test/support/table-files.ts';
import { buildTagSet } from './build-tag-set.ts';

const { folder, saved } = tableFiles();
const store = openStore(folder);
let versions = 0;

/** Each tag's values, in the order of their subjects' ids. */
async function load(content, options = {}) {
  const directory = `v${versions++}`;
  const set = await buildTagSet(saved(content), {
    key: 'id',
    firstShardCount: 1,
    store,
    directory,
    ...options,
  });
  const shard = await openTagShard(store, set.directory, ONLY_SHARD);
  await shard.keepColumns(set.tags.map(({ name }) => name));
  const rows = Array.from({ length: set.subjects }, (_, row) => row);
  rows.sort((a, b) => shard.index.keyAt(a) - shard.index.keyAt(b));
  const columns = set.tags.map(({ name }) => [
    name,
    rows.map((row) => shard.column(name).valueAt(row) ?? null),
  ]);
  return { ...Object.fromEntries(columns), warnings: set.warnings };
}

describe('a mark for no value', () => {
  it.each(['NULL', 'null', 'NA', 'N/A', '#N/A', 'NaN', 'nan', 'None', '-', '.'])(
    'such as %s leaves a column of numbers as it is',
    async (mark) => {
      expect(await load(`id,n\n1,${mark}\n2,7\n3,${mark}`)).toEqual({ n: [null, 7, null], warnings: [] });
    },
  );

  it('is a missing text, but not if it may be a word', async () => {
    const { a, warnings } = await load('id,a\n1,NULL\n2,N/A\n3,NA\n4,Null\n5,DE\n6,NULL');
    expect(a).toEqual([null, null, 'NA', 'Null', 'DE', null]);
    expect(warnings[0]).toBe(
      '"a" has "NA" in line 4, which is kept as text: if it means no value, say so with missing=NA',
    );
  });

  it('counts among texts if the table has it among numbers', async () => {
    expect(await load('id,a,n\n1,NA,1\n2,x,NA')).toMatchObject({ a: [null, 'x'], n: [1, null] });
  });

  it('is only what the user names', async () => {
    const table = 'id,a,n\n1,NA,5\n2,NULL,999\n3,x,999';
    expect(await load(table, { missing: ['NA', '999'] })).toEqual({
      a: [null, 'NULL', 'x'],
      n: [5, null, null],
      warnings: [],
    });
  });

  it('is missing in declared columns and in lists', async () => {
    const types = new Map(Object.entries({ zip: 'string', n: 'number', likes: 'string[]', ns: 'number[]' }));
    const table = 'id,zip,n,likes,ns\n1,NULL,NA,NULL,-\n2,100,5,a|NULL,1|NA';
    expect(await load(table, { types, separator: '|' })).toMatchObject({
      zip: [null, '100'],
      n: [null, 5],
      likes: [null, ['a']],
      ns: [null, [1]],
    });
  });

  it("is reported if it is a formula's error", async () => {
    const { n, warnings } = await load('id,n\n1,#DIV/0!\n2,7');
    expect([n, warnings]).toEqual([[null, 7], [expect.stringContaining('"#DIV/0!" in line 2')]]);
  });
});

describe('a number that could be read two ways', () => {
  it.each([';', ','])('is refused between %j, until its mark or its type is named', async (delimiter) => {
    const table = 'id;n\n1;950\n2;1.200\n3;12.500'.replaceAll(';', delimiter);
    await expect(load(table)).rejects.toThrow(
      /line 3: "n" is "1.200", which could be 1200 .*decimalMark=comma/,
    );
    expect((await load(table, { decimalMark: 'comma' })).n).toEqual([950, 1200, 12_500]);
    expect((await load(table, { decimalMark: 'point' })).n).toEqual([950, 1.2, 12.5]);
    expect((await load(table, { types: new Map([['n', 'string']]) })).n).toEqual(['950', '1.200', '12.500']);
  });

  it('is only text in a column of texts', async () => {
    expect((await load('id;a\n1;1.200\n2;beta')).a).toEqual(['1.200', 'beta']);
  });
});
