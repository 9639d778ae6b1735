import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, describe, expect, it, vi } from 'vitest';
import { NewerFormatError } from '../shared/format-version.ts';
import { InputError } from '../shared/input-error.ts';
import { firstLayout, shardsOf } from '../shared/layout.ts';
import { openStore } from '../shared/storage/open-store.ts';
import { bytesOf } from '../shared/storage/sectioned-file.ts';
import { mix32, shardOf, toSubjectKey } from '../shared/subject.ts';
import { decodeColumn } from '../shared/tags/decode-column.ts';
import { openTagShard } from '../shared/tags/open-tag-shard.ts';
import { buildTagSet } from './build-tag-set.ts';
import { encodeNumbers } from './encode-column.ts';

const scratch = mkdtempSync(join(tmpdir(), 'weir-tags-'));
afterAll(() => rmSync(scratch, { recursive: true }));
const store = openStore(scratch);
let versions = 0;

function build(content, options = {}) {
  const directory = `v${versions++}`;
  const path = join(scratch, `${directory}.csv`);
  writeFileSync(path, content);
  return buildTagSet(path, { key: 'id', firstShardCount: 1, store, directory, ...options });
}

/** Returns a function from a subject to its tags, in the order of the set's columns. */
async function lookUpIn(set, shardCount = 1, from = store) {
  const names = set.tags.map(({ name }) => name);
  const shards = await Promise.all(
    shardsOf(firstLayout(shardCount)).map((shard) => openTagShard(from, set.directory, shard)),
  );
  for (const shard of shards) await shard.keepColumns(names);
  return (subject) => {
    const key = toSubjectKey(subject);
    const shard = shards[shardOf(key, shardCount)];
    return names.map((name) => shard.column(name).valueAt(shard.rowOf(key)));
  };
}

it('gives each subject its values back, past every block and dictionary', async () => {
  const count = 80_000;
  const subjectAt = (i) => [`1${i}`, `0${i}`, `+${i}`, `用户-${i}`, `8986${'0'.repeat(15)}${i}`][i % 5];
  const tagsAt = (i) => [
    i % 7 ? `c${i % 300}` : undefined,
    mix32(i) / 100,
    `unique ${i}`,
    i % 3 ? i / 7 : undefined,
  ];
  const lines = Array.from({ length: count + 500 }, (_, i) =>
    [subjectAt(i % count), ...tagsAt(i % count)].join(),
  );
  const progress = [];
  const set = await build(`id,city,amount,__proto__,ratio\n${lines.join('\n')}`, {
    firstShardCount: 3,
    onProgress: (fraction) => progress.push(fraction),
  });
  expect(set.subjects).toBe(count);
  expect(set.tags.map(({ type }) => type)).toEqual(['string', 'number', 'string', 'number']);
  expect(progress).toEqual(progress.toSorted((a, b) => a - b));
  expect(progress.at(-1)).toBe(1);

  const tagsOf = await lookUpIn(set, 3);
  const isRight = (i) => tagsOf(subjectAt(i)).every((value, tag) => value === tagsAt(i)[tag]);
  expect(Array.from({ length: count }, (_, i) => i).filter((i) => !isRight(i))).toEqual([]);
  expect(tagsOf(subjectAt(count))).toEqual([undefined, undefined, undefined, undefined]);
});

it('holds a subject with 20 usual tags in under 40 bytes', async () => {
  const count = 50_000;
  const distinct = [
    2, 70, 5_000_000, 340, 2, 12, 1000, 5, 31, 300, 2, 70, 5_000_000, 340, 2, 12, 1000, 5, 31, 300,
  ];
  const valueAt = (i, tag) => `${tag % 2 ? 'v' : ''}${mix32(i * 20 + tag) % distinct[tag]}`;
  const lines = Array.from({ length: count }, (_, i) => [
    13e9 + i,
    ...distinct.map((_, tag) => valueAt(i, tag)),
  ]);
  const set = await build(`id,${distinct.map((_, tag) => `t${tag}`)}\n${lines.join('\n')}`);
  expect((await store.size(`${set.directory}/shard-0`)) / count).toBeLessThan(40);
});

it('encodes any numbers exactly', () => {
  const kinds = [
    fc.nat(3),
    fc.integer().map((n) => n / 100),
    fc.maxSafeInteger(),
    fc.double({ noDefaultInfinity: true }),
  ];
  const column = fc.subarray(kinds).chain((some) => fc.array(fc.oneof(fc.constant(Number.NaN), ...some)));
  const property = fc.property(column, (numbers) => {
    const values = numbers.map((value) => value + 0);
    const { encoding, arrays } = encodeNumbers(Float64Array.from(values));
    const decoded = decodeColumn(JSON.parse(JSON.stringify(encoding)), arrays.map(bytesOf));
    expect(values.map((_, row) => decoded.valueAt(row) ?? Number.NaN)).toEqual(values);
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});

describe('types', () => {
  it.each([
    ['-12.50', -12.5],
    ['-0', 0],
    ['9.0005E+03', 9000.5],
    ['0.30000000000000004', 0.1 + 0.2],
    ['0.10000000000000001', 0.1],
    ['9007199254740991', 2 ** 53 - 1],
    ['9007199254740993', '9007199254740993'],
    ['1.00000000000000000001', '1.00000000000000000001'],
    ['1e999', '1e999'],
    ['0571', '0571'],
    ['+86', '+86'],
    ['Ko\u0308ln', 'Köln'],
  ])('reads %s as %j', async (cell, value) => {
    expect((await lookUpIn(await build(`id,a\n1,${cell}\n`)))('1')).toEqual([value]);
  });

  it('reads decimal commas', async () => {
    expect((await lookUpIn(await build('id;a\n1;12,5\n2;3\n')))('1')).toEqual([12.5]);
  });

  it('keeps a mixed or ambiguous column as written, and says why', async () => {
    const set = await build('id,a,b\n1,1.50,"1,5"\n2,soon,"2,5"\n');
    expect((await lookUpIn(set))('1')).toEqual(['1.50', '1,5']);
    expect(set.warnings).toEqual([
      '"a" has numbers, but is text because line 3 has "soon"',
      '"b" has numbers, but is text because line 2 has "1,5": if that is a number, name its mark with decimalMark=comma or point',
    ]);
  });

  it('follows what is declared, and the past for a column with no values', async () => {
    const types = new Map(Object.entries({ zip: 'string', month: 'number' }));
    const set = await build('id,zip,month,a,b\n1,310000,05,,\n', {
      types,
      typesIfEmpty: new Map([['a', 'number']]),
    });
    expect(set.tags.map(({ type }) => type)).toEqual(['string', 'number', 'number', 'string']);
    expect((await lookUpIn(set))('1')).toEqual(['310000', 5, undefined, undefined]);
    await expect(build('id,zip,month\n1,1,May\n', { types })).rejects.toThrow(
      'line 2: "month" is "May", not a number',
    );
  });
});

it.each([
  ['1,x\n2,y\n1,z', 'line 4 repeats the subject "1" of line 2 with another "a": "z", not "x"'],
  ['1,5\n1,5.0\n1,', 'line 4 repeats the subject "1" of line 2 with another "a": empty, not 5'],
  ['1.39E+10,x', 'line 2: "id" is "1.39E+10", which is an id that was reformatted as a number'],
  ['13900000001.0,x', 'reformatted as a number'],
  ['"13,900,000,001",x', 'reformatted as a number'],
  ['-,x', 'line 2: "id" is "-", which is not an id'],
  ['#N/A,x', 'not an id'],
  ['NULL,x', 'not an id'],
  ['1.3900000001E10,x', 'reformatted as a number'],
  ['="0571",x', 'not an id'],
  ['１３９,x', 'not an id'],
  [',x', 'line 2: "id" is empty'],
  [`${'x'.repeat(257)},x`, 'longer than 256 characters'],
])('refuses mistake %#', async (rows, message) => {
  const error = await build(`id,a\n${rows}\n`).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain(message);
});

it('takes ids that only look like rewritten numbers', async () => {
  expect((await build('id,a\n192.168.100.101,x\n12e34,x\n138 000 000,x\n#12,x\n')).subjects).toBe(4);
});

it('reads only its own shard, and only the columns asked for', async () => {
  const lines = Array.from({ length: 2000 }, (_, i) => `${i},${i % 2},a long and unique text for ${i}`);
  const set = await build(`id,small,large\n${lines.join('\n')}`, { firstShardCount: 2 });
  const watched = openStore(scratch);
  const { mock } = vi.spyOn(watched, 'read');
  const shard = await openTagShard(watched, set.directory, { ...firstLayout(2), index: 1 });
  await shard.keepColumns(['small', 'of-another-set']);
  const file = `${set.directory}/shard-1`;
  expect(new Set(mock.calls.map(([key]) => key))).toEqual(new Set([file]));
  expect(mock.calls.reduce((sum, [, range]) => sum + range.length, 0)).toBeLessThan(
    (await store.size(file)) / 3,
  );
  expect(() => shard.column('large')).toThrow('is not loaded');

  const reads = mock.calls.length;
  await shard.keepColumns(['small']);
  expect(mock.calls.length).toBe(reads);
  await Promise.all([shard.keepColumns(['small', 'large']), shard.keepColumns(['large'])]);
  expect(() => shard.column('small')).toThrow('is not loaded');
  expect(shard.column('large').valueAt(0)).toMatch(/^a long/);

  const adding = shard.addColumns(['small']);
  shard.dropColumnsBut(['small']);
  await Promise.all([adding, shard.addColumns([])]);
  expect(['small', 'large'].map((name) => shard.isLoaded(name))).toEqual([true, false]);
});

describe('the shard file', () => {
  const golden = join(import.meta.dirname, '../test/golden/tag-shard');
  const sample = () => readFileSync(join(golden, 'v1/shard-0'));
  const tags = ['city', 'age', 'price', 'ratio', 'likes'].map((name) => ({ name }));
  const open = async (bytes) => {
    await store.put('changed/shard-0', bytes);
    return lookUpIn({ directory: 'changed', tags });
  };

  it('is as its golden sample, which has every encoding', async () => {
    const { directory } = await build(readFileSync(join(golden, 'table.csv')), {
      types: new Map([['likes', 'string[]']]),
      separator: '|',
    });
    expect(await store.read(`${directory}/shard-0`)).toEqual(sample());
    expect(String(sample()).match(/(?<="kind":")\w+/g)).toEqual([
      'texts',
      'scaled',
      'numbers',
      'doubles',
      'lists',
    ]);
    expect(['13900000001', '0571', '+8613', 'ab-浙', '0123456789abcdef0'].map(await open(sample()))).toEqual([
      ['杭州', 37, 0.1234567, 1 / 3, ['golf', '茶']],
      [undefined, -2.5, 0.1234567, 1e300, undefined],
      ['Köln', undefined, 0.1234567, undefined, ['茶']],
      ['杭州', 0, undefined, 2.5e-10, undefined],
      [undefined, undefined, undefined, 4, ['golf']],
    ]);
  });

  it('is refused if it is newer or damaged', async () => {
    await expect(open(sample().fill(2, 4, 5))).rejects.toThrow(NewerFormatError);
    await expect(open(sample().fill('k', sample().indexOf('Köln'), sample().indexOf('öln')))).rejects.toThrow(
      'checksum',
    );
    await expect(open(sample().subarray(0, -3))).rejects.toThrow('damaged');
    await expect(open(Buffer.alloc(0))).rejects.toThrow('damaged');
  });
});
