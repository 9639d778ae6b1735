import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { NewerFormatError } from '../format-version.ts';
import { CellTable } from './cell-table.ts';
import { readCellTable } from './read-cells.ts';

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
  ])('refuses %j', async (rows, message) => {
    await expect(read(`cell,lon,lat\n${rows}\n`)).rejects.toThrow(message);
  });
});
