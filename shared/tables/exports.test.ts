import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { tableFiles } from '../../test/support/table-files.ts';
import { subjectOf } from '../subject.ts';
import { keyAt } from './key-cell.ts';
import { openTable } from './read-table.ts';

const { saved, parquet, xlsx } = tableFiles();

async function read(path, options = {}) {
  const table = await openTable(path, { requiredColumns: ['id'], ...options });
  const rows = [];
  for await (const batch of table.batches()) rows.push(...batch.rows);
  return { table, rows };
}

async function keysOf(path) {
  const table = await openTable(path, { requiredColumns: ['id'] });
  const keys = [];
  for await (const batch of table.batches()) {
    keys.push(...batch.rows.map((_, i) => subjectOf(keyAt(table, batch, i, 0))));
  }
  return keys;
}

describe('a spreadsheet', () => {
  const cellOf = async (cell, options) =>
    (
      await read(
        xlsx(
          [
            ['id', 'a'],
            ['x', cell],
          ],
          options,
        ),
      )
    ).rows[0][1];

  it.each([
    [46143, 22, '2026-05-01T00:00:00'],
    [46143, 'yyyy-mm-dd hh:mm:ss', '2026-05-01T00:00:00'],
    [46143, 14, '2026-05-01'],
    [46143.25, 14, '2026-05-01T06:00:00'],
    [1, 14, '1900-01-01'],
    [0.75, 21, '18:00:00'],
    [1.5, 46, '36:00:00'],
    [1, '[mm]:ss', '24:00:00'],
    [1.25, 'h:mm', '30:00:00'],
    [-0.0625, '[h]:mm', '-01:30:00'],
    [0.15, 9, '0.15'],
    [0.155, '0%', '0.155'],
    [1200.4, '#,##0', '1200.4'],
    [1.1 * 3, 0, '3.3'],
    [120.15859123456788, 0, '120.15859123456788'],
    [571, '00000;@', '00571'],
    [571, '"0"0', '0571'],
    [12345678, '00000\\-0000', '01234-5678'],
    [460007, '000-00-0', '460-00-7'],
    [8613900000001, '\\+0', '+8613900000001'],
    [5, '+0;-0', '5'],
    [5, '0 "km"', '5'],
  ])('has %d under the format %j, which is %s', async (value, format, text) => {
    expect(await cellOf([value, format])).toBe(text);
  });

  it('may count its days from 1904', async () => {
    const settings = '<workbookPr date1904="1"/>';
    expect(await cellOf([44681, 22], { settings })).toBe('2026-05-01T00:00:00');
    expect(await cellOf([1.5, 46], { settings })).toBe('36:00:00');
  });

  it('is refused if a formula was never worked out', async () => {
    const settings = '<calcPr fullCalcOnLoad="1"/>';
    await expect(cellOf('<c t="str"><f>A1</f></c>')).rejects.toThrow('row 2 has a formula');
    await expect(cellOf('<c><f>2+2</f><v>0</v></c>', { settings })).rejects.toThrow('row 2 has a formula');
    expect(await cellOf('<c><f>2-2</f><v>0</v></c>')).toBe('0');
    expect(await cellOf('<c t="str"><f>""</f><v/></c>')).toBeNull();
  });

  it('gives a merged cell to every row and named column in it', async () => {
    const rows = [
      ['Staff list'],
      ['id', 'team', 'day', 'night', null],
      ['a', 'staff', 'off'],
      ['b', 'covered', null, null],
      ['c', null, 'on', 'on'],
      ['d'],
    ];
    const merges = ['C3:D4', 'A1:D1', 'B3:B5', 'D5:E5', 'A6:A7'];
    expect((await read(xlsx(rows, { merges }))).rows).toEqual([
      ['a', 'staff', 'off', 'off'],
      ['b', 'staff', 'off', 'off'],
      ['c', 'staff', 'on', 'on'],
      ['d', null, null, null],
    ]);
  });

  it('finds every merge of a long sheet', async () => {
    const rows = Array.from({ length: 4000 }, (_, i) => [`k${i}`, i % 2 ? null : `v${i}`]);
    const merges = Array.from({ length: 2000 }, (_, i) => `B${2 * i + 2}:B${2 * i + 3}`);
    const { rows: filled } = await read(xlsx([['id', 'a'], ...rows], { merges }));
    expect(filled).toEqual(rows.map(([key], i) => [key, `v${i - (i % 2)}`]));
  });

  it('does not take a heading across the table for a key', async () => {
    const path = xlsx([['id', 'a'], ['North'], ['x', 'y']], { merges: ['A2:B2'] });
    await expect(read(path)).rejects.toThrow('the merged cell A2:B2 spans "id"');
  });

  it('says that it has rows which nobody sees', async () => {
    const { table, rows } = await read(xlsx([['id'], ['a'], ['b']], { hiddenRows: [3] }));
    expect(rows).toEqual([['a'], ['b']]);
    expect(table.warnings).toEqual([expect.stringContaining('such as row 3')]);
  });
});

describe('Parquet', () => {
  it('has INT96 times as instants, at any depth', async () => {
    const time = "TIMESTAMP '2026-05-01 10:00:00'";
    const query = `SELECT 'a' AS id, {'TIMESTAMP': ${time}, 'n': 1} AS deep, ${time} AS at`;
    const { rows } = await read(await parquet(query, ', WRITE_TIMESTAMP_AS_INT96 true'));
    expect(rows).toEqual([['a', '{"TIMESTAMP":"2026-05-01 10:00:00+00","n":1}', '2026-05-01T10:00:00Z']]);
  });

  it('has whole decimals as exact ids, and keeps a decimal zero', async () => {
    const query = 'SELECT 89860012345678901200::DECIMAL(38,10) AS id, 0::DECIMAL(2,2) AS share';
    const path = await parquet(query);
    expect(await keysOf(path)).toEqual(['89860012345678901200']);
    const { table, rows } = await read(path);
    expect(table.numberOf(rows[0][1])).toBe(0);
  });

  it.each(['9007199254740993::DOUBLE', '13900000001::FLOAT'])('refuses %s as an id', async (id) => {
    await expect(keysOf(await parquet(`SELECT ${id} AS id`))).rejects.toThrow('reformatted as a number');
  });

  it('refuses a repeated column', async () => {
    const bytes = readFileSync(await parquet('SELECT 1 AS id, 2 AS age_a, 3 AS age_b'), 'latin1');
    const path = saved(Buffer.from(bytes.replaceAll('age_b', 'age_a'), 'latin1'));
    await expect(read(path)).rejects.toThrow('two columns are named "age_a"');
  });
});

it.each([
  ['{"id":1,"a":null,"a":2}', 'line 1 has "a" twice'],
  ['13900000001,x\n13900000002,y\nid,a\n', 'line 1 looks like a row of the table'],
  ['id,a\nu,x\nid,a,b\nv,y,z\n', 'line 2 looks like a row of the table'],
])('refuses to drop part of %j', async (content, message) => {
  await expect(read(saved(content))).rejects.toThrow(message);
});

it('takes a JSON number for an id only if it is whole and exact', async () => {
  expect(await keysOf(saved('{"id":13900000001.0}'))).toEqual(['13900000001']);
  await expect(keysOf(saved('{"id":9007199254740992.0}'))).rejects.toThrow('reformatted as a number');
  await expect(keysOf(saved('{"id":["a"]}'))).rejects.toThrow('neither text nor a number');
});

it('passes over a row of totals, unless ids are words', async () => {
  const { table, rows } = await read(saved('id,n\n139,1\n140,2\nTotal,3'));
  expect([rows.length, table.warnings]).toEqual([
    2,
    ['"Total" in line 4 was passed over as a row of totals'],
  ]);
  expect(await keysOf(saved('id,n\nShell,1\nTotal,2'))).toEqual(['Shell', 'Total']);
});

it('refuses an id with thousands points, but not one that may have a point of its own', async () => {
  await expect(keysOf(saved('id;n\n22.547;6,96'))).rejects.toThrow('reformatted as a number');
  expect(await keysOf(saved('id;n\n22.547;6.96'))).toEqual(['22.547']);
  expect(await keysOf(saved('id;n\n192.168.100.101;6,96'))).toEqual(['192.168.100.101']);
});

describe('marks in numbers', () => {
  async function numbersOf(delimiter, cells, options) {
    const lines = cells.map((cell) => `k${delimiter}"${cell}"\n`);
    const { table } = await read(saved(`id${delimiter}n\n${lines.join('')}`), options);
    return cells.map((cell) => (table.doubtAbout(cell) ? 'doubt' : table.numberOf(cell)));
  }

  it.each([
    [';', ['1.200', '950'], ['doubt', 950]],
    ['\t', ['1.234', '950'], ['doubt', 950]],
    [',', ['1.200', '950'], ['doubt', 950]],
    [',', ['1,200', '950'], ['doubt', 950]],
    [',', ['1.200', '950.000'], [1.2, 950]],
    [',', ['1.234', '950'], [1.234, 950]],
    [';', ['1.200', 'NULL', '2.500.000'], [1200, undefined, 2_500_000]],
    [',', ['1,200', '2,500,000'], [1200, 2_500_000]],
    [',', ['101,202,303'], [undefined]],
    [',', ['1.200', '1.234,5'], [1200, 1234.5]],
    [',', ['(1,200.5)', '3.25-', '(212)'], [-1200.5, -3.25, undefined]],
    [';', ["1'200", '−5'], [1200, -5]],
  ])('between %j, %j are %j', async (delimiter, cells, numbers) => {
    expect(await numbersOf(delimiter, cells)).toEqual(numbers);
  });

  it('are as the user says', async () => {
    expect(await numbersOf(',', ['1.200', '1,200'], { decimalMark: 'comma' })).toEqual([1200, 1.2]);
    expect(await numbersOf(';', ['1.200', '1,200'], { decimalMark: 'point' })).toEqual([1.2, 1200]);
  });
});
