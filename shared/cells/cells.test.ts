import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { readCellTable } from '../../tag-loader/cells/read-cells.ts';
import { NewerFormatError } from '../format-version.ts';
import { CellTable } from './cell-table.ts';

const scratch = mkdtempSync(join(tmpdir(), 'weir-cells-'));
afterAll(() => rmSync(scratch, { recursive: true }));

const rowsOf = (table) =>
  Array.from({ length: table.size }, (_, i) => [table.idAt(i), table.lons[i], table.lats[i]]);

async function read(content, options) {
  writeFileSync(join(scratch, 'cells'), content);
  return rowsOf((await readCellTable(join(scratch, 'cells'), options)).cells);
}

describe('the stored table', () => {
  const rows = [
    ['571', 120.15859, 30.264795],
    ['0571', -180, -90],
    ['460-00-西湖', 0.5, 0],
  ];
  const golden = () => readFileSync(join(import.meta.dirname, '../../test/golden/cell-table/v1'));

  it('is as its golden sample', () => {
    expect(CellTable.from(rows).encode()).toEqual(golden());
    const misaligned = Buffer.concat([Buffer.alloc(1), golden()]).subarray(1);
    const table = CellTable.decode(misaligned);
    expect(rowsOf(table)).toEqual(rows);
    expect(['571', '0571', '460-00-西湖', '00571', ''].map((id) => table.indexOf(id))).toEqual([
      0, 1, 2, -1, -1,
    ]);
  });

  it('may be empty', () => {
    expect(CellTable.decode(CellTable.EMPTY.encode()).indexOf('1')).toBe(-1);
  });

  it('is refused if it is newer or damaged', () => {
    expect(() => CellTable.decode(golden().fill(2, 4, 5))).toThrow(NewerFormatError);
    expect(() => CellTable.decode(golden().fill(255, 9, 10))).toThrow('damaged');
    expect(() => CellTable.decode(golden().subarray(0, -1))).toThrow('damaged');
    expect(() => CellTable.decode(Buffer.alloc(0))).toThrow('damaged');
  });
});

describe('reading', () => {
  it('takes named columns, decimal commas and repeats that agree', async () => {
    const content = 'Sites\n纬度;ECI;name;经度\n30,25;007;a;120,5\n30,250;007;b;+120,5\n';
    expect(await read(content, { cell: 'eci', lon: '经度', lat: '纬度' })).toEqual([['007', 120.5, 30.25]]);
  });

  it('never takes the point of a position for a thousands mark', async () => {
    expect(await read('cell;lon;lat;power\n1;120.150;30.250;1.234,5\n')).toEqual([['1', 120.15, 30.25]]);
  });

  it('passes over cells that have no position, and says so', async () => {
    writeFileSync(join(scratch, 'gaps'), 'cell,lon,lat\na,0,0\nb,0.0,51.5\nc,NULL,NULL\nd,,\nb,0.000,-0.0\n');
    const { cells, warnings } = await readCellTable(join(scratch, 'gaps'));
    expect(rowsOf(cells)).toEqual([['b', 0, 51.5]]);
    expect(warnings).toEqual([expect.stringContaining('no position, or 0,0: 4, such as "a" in line 2')]);
  });

  it.each([
    ['mcc,area,cell', '262,011,7', { cell: ['mcc', 'area', 'cell'] }, '262-011-7'],
    ['LAC,CI', '11,7', { sourceKeys: [['lac', 'ci']] }, '11-7'],
    ['area,cell', '11,7', { sourceKeys: [['area', 'cell']] }, '11-7'],
    ['area,cell', 'north,11-7', { sourceKeys: [['area', 'cell']] }, '11-7'],
    ['cell,lac,ci', 'Harbour,11,7', { sourceKeys: [['lac', 'ci']] }, '11-7'],
    ['cell', '11-7', { sourceKeys: [['lac', 'ci']] }, '11-7'],
    ['eci', '7', { sourceKeys: [['lac', 'ci'], ['eci']] }, '7'],
    ['cell', '7', { sourceKeys: [['eci']] }, '7'],
  ])('keys the columns %s, with %s and %j', async (header, row, options, id) => {
    expect(await read(`${header},lon,lat\n${row},10,50\n`, options)).toEqual([[id, 10, 50]]);
  });

  it.each([
    ['area,cell', '11,7', [['lac', 'ci']], 'no event would have the cell "7"'],
    ['lac,ci,eci', '11,7,99', [['lac', 'ci'], ['eci']], 'the ids could be in "lac" + "ci" or "eci"'],
    ['site', '7', [['eci']], 'The ids may also be in "eci"'],
  ])('does not guess at the columns %s, with %s', async (header, row, sourceKeys, message) => {
    await expect(read(`${header},lon,lat\n${row},10,50\n`, { sourceKeys })).rejects.toThrow(message);
  });

  it('converts a Chinese map datum', async () => {
    const [[, lon, lat]] = await read('cell,lon,lat\n1,116.404,39.915\n', { crs: 'gcj02' });
    expect(lon).toBeCloseTo(116.39776, 4);
    expect(lat).toBeCloseTo(39.9136, 4);
  });

  it.each([
    ['1,30.2,120.1', /line 2 .* seem to be swapped/],
    ['1,13375000,3537000', /line 2 .* projected/],
    ['1,200,30', /line 2 .* within ±180/],
    ['1,120,30\n2,1,1\n1,120,31', 'line 4 repeats the cell "1" of line 2 at another position'],
    ['1,,30', 'line 2: "lon" is empty'],
    ['1,120°E,30', 'line 2: "lon" is "120°E", not a number'],
    ['4.6E+14,120,30', 'reformatted as a number'],
    ['', 'no cells'],
    ['1,0,0', 'no cell has a position'],
  ])('refuses %j', async (rows, message) => {
    await expect(read(`cell,lon,lat\n${rows}\n`)).rejects.toThrow(message);
  });
});
