import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { DuckDBInstance } from '@duckdb/node-api';
import fc from 'fast-check';
import { strToU8, zipSync } from 'fflate';
import { afterAll, describe, expect, it } from 'vitest';
import { hasTestData, testData } from '../../test/support/shared-data.ts';
import { InputError } from '../input-error.ts';
import { openTable, placeOf } from './read-table.ts';
import { RowSplitter } from './row-splitter.ts';

const scratch = mkdtempSync(join(tmpdir(), 'weir-tables-'));
afterAll(() => rmSync(scratch, { recursive: true }));
let files = 0;

function saved(content) {
  const path = join(scratch, `upload [${files++}]`);
  writeFileSync(path, content);
  return path;
}

function folderOf(parts) {
  const path = join(scratch, `folder-${files++}`);
  mkdirSync(path);
  for (const [name, content] of Object.entries(parts)) writeFileSync(join(path, name), content);
  return path;
}

async function read(path, options = {}) {
  const table = await openTable(path, { requiredColumns: ['id'], ...options });
  const rows = [];
  const places = [];
  for await (const batch of table.batches()) {
    rows.push(...batch.rows);
    places.push(...batch.rows.map((_, i) => placeOf(batch, i)));
  }
  return { table, columns: table.columns, rows, places };
}

async function refusal(path, options) {
  const error = await read(path, options).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  return error.message;
}

describe('delimited text', () => {
  const clean = 'id,省,n\n0571,浙江,1\n+86,,2\n';
  const expected = {
    columns: ['id', '省', 'n'],
    rows: [
      ['0571', '浙江', '1'],
      ['+86', null, '2'],
    ],
  };

  it.each([
    ['a clean file', clean],
    ['a byte-order mark', `\ufeff${clean}`],
    ['CRLF', clean.replaceAll('\n', '\r\n')],
    ['CR, with no last line end', clean.trim().replaceAll('\n', '\r')],
    ['semicolons after a sep line', `sep=;\n${clean.replaceAll(',', ';')}`],
    ['tabs', clean.replaceAll(',', '\t')],
    ["Hive's delimiter and null", clean.replace(',,', ',\\N,').replaceAll(',', '\u0001')],
    ['a title that names the key', `Customers, "May"\nkey,id\n\n${clean}`],
    ['empty rows', `${clean.replace('\n+', '\n\n  \n,,\n+')},,\n`],
    ['padding', ' ID , 省 ,n\n 0571\0\0, "浙江" , 1\n+86," ",2\n'],
    ['a trailing delimiter', clean.replaceAll('\n', ',\n')],
    ["pandas' row numbers", ',id,省,n\n0,0571,浙江,1\n1,+86,,2\n'],
    ['two files joined', '\ufeff"id",省,n\n0571,浙江,1\n\ufeff"id",省,n\n+86,,2\n'],
    ['gzip', gzipSync(clean)],
    ['UTF-16 with its mark', Buffer.from(`\ufeff${clean}`, 'utf16le')],
    ['big-endian UTF-16, gzipped', gzipSync(Buffer.from(`\ufeff${clean}`, 'utf16le').swap16())],
    ['JSON Lines', '{"ID":"0571","省":"浙江","n":1}\r\n\n{"n":2,"ID":" +86","省":null}'],
  ])('reads %s', async (_, content) => {
    expect(await read(saved(content))).toMatchObject(expected);
  });

  it('reads a named encoding', async () => {
    const gb18030 = Buffer.from('id,\xca\xa1,n\n0571,\xd5\xe3\xbd\xad,1\n+86,,2\n', 'latin1');
    expect(await read(saved(gb18030), { encoding: 'GB18030' })).toMatchObject(expected);
    const utf16 = saved(Buffer.from(clean, 'utf16le'));
    expect(await read(utf16, { encoding: 'utf-16le' })).toMatchObject(expected);
    expect(await refusal(utf16)).toMatch(/not utf-8.*utf-16le/);
  });

  const long = `id,a\r\n${'1,"浙\r\n江"\r\n'.repeat(100_000)}`;
  it.each([
    ['id,a\n1,"x\ny"\n2\n', 'line 4 has 1 field, but the header has 2'],
    ['id,a\n1,x,y\n', 'line 2 has 3 fields, but the header has 2'],
    ['id,,a\n1,x,y\n', 'line 2 has a value in column 2, which has no name'],
    ['id,a\n1,x\n2,"y\n3,z\n', 'line 3 opens a quote that is never closed'],
    ['id,a\n1,"x \\"y\\""\n', 'line 2 has a quoted value that goes on after its closing quote'],
    [`id,a\n1,"${'x\n'.repeat(2 ** 20)}`, 'line 2 is longer than 1048576 characters'],
    [`${long}2\r\n`, 'line 200002 has 1 field'],
    [
      Buffer.concat([Buffer.from(long), Buffer.from([50, 44, 0xff])]),
      'line 200002 has bytes that are not utf-8',
    ],
    [gzipSync(long).subarray(0, -20), 'the gzip file is damaged or cut short'],
    ['id,a,a\n', 'two columns are named "a"'],
    ['Id,ID\n', '"id" could be "Id" or "ID"'],
    ['phone;age\n1;2\n', 'there is no column named "id"; the columns seem to be "phone", "age"'],
    ['', 'the file is empty'],
    ['{"id":1}\n[2]\n', 'line 2 is not a JSON object'],
    ['{"id":1,"id":2}\n', 'line 1 has "id" twice'],
    ['[{"id":1}]', 'one JSON array'],
    ['--x\r\nContent-Disposition: form-data; name="f"\r\n\r\nid\n1\r\n--x--', 'multipart form'],
    [Buffer.from('d0cf11e0a1b11ae1', 'hex'), 'old or password-protected Excel file'],
    [zipSync({ 'a.csv': strToU8('id\n1') }), 'not an xlsx workbook'],
    ['PK\x03\x04 cut', 'the xlsx file is damaged'],
    ['PAR1\x15 cut', 'the Parquet file cannot be read'],
  ])('names the cause of mistake %#', async (content, message) => {
    expect(await refusal(saved(content))).toContain(message);
  });

  it('refuses a missing file and an unknown encoding', async () => {
    expect(await refusal(join(scratch, 'none'))).toContain('there is no file at');
    expect(await refusal(saved(clean), { encoding: 'klingon' })).toContain('is not a known encoding');
  });

  it('splits alike wherever a chunk ends', () => {
    const cell = fc
      .string({ unit: fc.constantFrom('a', '"', ',', '\n', ' ', '浙') })
      .map((text) => `<${text}>`);
    const rows = fc.array(fc.array(cell, { minLength: 1, maxLength: 3 }), { maxLength: 4 });
    const property = fc.property(rows, fc.integer({ min: 1, max: 9 }), (wanted, size) => {
      const write = (text) => (/[,\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
      const text = wanted.map((row) => row.map(write).join(',')).join('\n');
      const splitter = new RowSplitter(',');
      for (let at = 0; at < text.length; at += size) splitter.push(text.slice(at, at + size), false);
      splitter.push('', true);
      expect(splitter.take().rows).toEqual(wanted);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  it.skipIf(!hasTestData)('reads csv-spectrum', async () => {
    const names = readdirSync(testData('csv-spectrum/csvs'));
    expect(names.length).toBeGreaterThan(10);
    for (const name of names) {
      const { columns, rows } = await read(testData('csv-spectrum/csvs', name), { requiredColumns: [] });
      const records = rows.map((row) =>
        Object.fromEntries(columns.map((column, i) => [column, row[i] ?? ''])),
      );
      const json = testData('csv-spectrum/json', name.replace('.csv', '.json'));
      expect(records, name).toEqual(JSON.parse(readFileSync(json, 'utf8')));
    }
  });
});

it.each([
  [',', ['12.5', '1.234', '-1e3', '１２．５'], [12.5, 1.234, -1000, 12.5]],
  [
    ',',
    ['1,2', '1,234', '0x10', 'Infinity', '1e999'],
    [undefined, undefined, undefined, undefined, undefined],
  ],
  [',', ['1,234.5', '32,000'], [1234.5, 32000]],
  [';', ['12,5', '1,234', '120.15859', '1.234'], [12.5, 1.234, 120.15859, undefined]],
  [';', ['1.234,5', '32.000', '1\u00a0234,5'], [1234.5, 32000, 1234.5]],
  [';', ['12.5', '1.234', '1,234'], [12.5, 1.234, undefined]],
  [';', ['1,234'], [1.234]],
  ['\t', ['1,234'], [undefined]],
  ['\t', ['1,234', '0,5'], [1.234, 0.5]],
])('between %j, reads %j as %j', async (delimiter, cells, numbers) => {
  const { table } = await read(
    saved(`id${delimiter}n\n${cells.map((cell) => `1${delimiter}"${cell}"\n`).join('')}`),
  );
  expect(cells.map(table.numberOf)).toEqual(numbers);
});

it('keeps every digit and every key of JSON Lines', async () => {
  const nested = '{"a":[1,{"b":12345678901234567891},[]],"c":"],\\"x"}';
  const content = `{"id": 1234567890123456789}\n{"id":2, "__proto__": ${nested.replace('[1,', '[ 1, ')}, "ok":true}\n`;
  expect(await read(saved(content))).toMatchObject({
    columns: ['id', '__proto__', 'ok'],
    rows: [
      ['1234567890123456789', null, null],
      ['2', nested, 'true'],
    ],
  });
});

it('reads Parquet as exact text', async () => {
  const plain = join(scratch, 'table.parquet');
  const instance = await DuckDBInstance.create();
  const connection = await instance.connect();
  await connection.run(`COPY (
    SELECT 13900000001::DOUBLE AS "ID", 1234567890123456789 AS big, 1.10 AS price, 0.1::FLOAT AS share,
      'nan'::DOUBLE AS gap, ' 05 ' AS code, TIMESTAMP '2026-05-01 08:00:00.5' AS wall,
      TIMESTAMPTZ '2026-05-01 08:00:00+08' AS instant, {'a': [1, 2]} AS nested) TO '${plain}'`);
  connection.closeSync();
  instance.closeSync();
  const { columns, rows, places } = await read(saved(readFileSync(plain)));
  expect(Object.fromEntries(columns.map((name, i) => [name, rows[0][i]]))).toEqual({
    id: '13900000001',
    big: '1234567890123456789',
    price: '1.10',
    share: '0.1',
    gap: null,
    code: '05',
    wall: '2026-05-01T08:00:00.5',
    instant: '2026-05-01T00:00:00Z',
    nested: '{"a":[1,2]}',
  });
  expect(places).toEqual(['row 1']);
});

describe('xlsx', () => {
  function workbook(...sheets) {
    const link = (id, type, target) => `<Relationship Id="${id}" Type="x/${type}" Target="${target}"/>`;
    const documents = {
      'xl/workbook.xml': `<workbook>${sheets.map((_, i) => `<sheet name="S${i}" r:id="r${i}"/>`).join('')}</workbook>`,
      'xl/_rels/workbook.xml.rels': `<Relationships>${sheets.map((_, i) => link(`r${i}`, 'worksheet', `s${i}.xml`)).join('')}
        ${link('a', 'styles', 'styles.xml')}${link('b', 'sharedStrings', '/xl/strings.xml')}</Relationships>`,
      'xl/styles.xml': `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="0000"/>
        <numFmt numFmtId="165" formatCode="yyyy&quot;年&quot;m/d h:mm"/></numFmts><cellStyleXfs><xf numFmtId="14"/></cellStyleXfs>
        <cellXfs><xf numFmtId="0"/><xf numFmtId="164"/><xf numFmtId="31"/><xf numFmtId="165"/></cellXfs></styleSheet>`,
      'xl/strings.xml':
        '<sst><si><t>ID</t></si><si><r><t>浙</t></r><r><t>江&amp;</t></r><rPh><t>zhe</t></rPh></si></sst>',
      ...Object.fromEntries(sheets.map((rows, i) => [`xl/s${i}.xml`, `<x:worksheet>${rows}</x:worksheet>`])),
    };
    return saved(
      zipSync(Object.fromEntries(Object.entries(documents).map(([name, xml]) => [name, strToU8(xml)]))),
    );
  }
  const text = (value) => `<c t="inlineStr"><is><t>${value}</t></is></c>`;
  const header = `<row r="3"><c t="s"><v>0</v></c>${text('a')}${text('b')}</row>`;

  it('reads the sheet that has the header, with values as they were typed', async () => {
    const rows = `<row r="1">${text('Title')}</row>${header}
      <row r="4"><c s="1"><v>571</v></c><c r="C4" t="s"><v>1</v></c></row>
      <row r="6"><c><v>1.3900000001E10</v></c><c><f>1/10</f><v>0.10000000000000001</v></c></row>
      <row><c><v>460001234567890000</v></c><c s="2"><v>46143</v></c><c s="3"><v>46143.5</v></c></row>`;
    expect(await read(workbook(`<row>${text('Notes')}</row>`, rows))).toMatchObject({
      columns: ['id', 'a', 'b'],
      rows: [
        ['0571', null, '浙江&'],
        ['13900000001', '0.1', null],
        ['4.6000123456789e+17', '2026-05-01', '2026-05-01T12:00:00'],
      ],
      places: ['row 4', 'row 6', 'row 7'],
    });
  });

  it('refuses what would lose values', async () => {
    expect(await refusal(workbook(header, header))).toContain('the sheets "S0" and "S1"');
    expect(await refusal(workbook(`${header}<row><c><f>A1</f><v/></c></row>`))).toContain(
      'row 4 has a formula',
    );
  });
});

describe('a folder', () => {
  it('is one table, whatever the order of its columns', async () => {
    const parts = { _SUCCESS: '', '.a.crc': 'x', a: 'id,n\n1,x\n', b: '', c: gzipSync('n,ID\ny,2\n') };
    expect(await read(folderOf(parts))).toMatchObject({
      rows: [
        ['1', 'x'],
        ['2', 'y'],
      ],
      places: ['a, line 2', 'c, line 2'],
    });
  });

  it('names the part that is wrong', async () => {
    expect(await refusal(folderOf({ a: 'id,n\n1,x\n', b: 'id,n\n2\n' }))).toContain('b: line 2 has 1 field');
    expect(await refusal(folderOf({ a: 'id,n\n1,x\n', b: 'id,m\n2,y\n' }))).toContain(
      'a lacks the column "m"',
    );
    expect(await refusal(folderOf({ _SUCCESS: '' }))).toContain('holds no table');
  });
});
