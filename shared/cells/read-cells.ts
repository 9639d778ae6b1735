import { setImmediate as yieldToEvents } from 'node:timers/promises';
import { type Crs, toWgs84 } from '../geo/crs.ts';
import { InputError } from '../input-error.ts';
import { KeyIndexBuilder } from '../storage/key-index.ts';
import { type SubjectKey, subjectOf } from '../subject.ts';
import { keyAt } from '../tables/key-cell.ts';
import { openTable } from '../tables/read-table.ts';
import { placeOf, quoted, type RowBatch, type Table } from '../tables/table.ts';
import { CellTable } from './cell-table.ts';

const MAX_CELLS = 10_000_000;
/** No way of writing degrees goes past this. */
const FULL_TURN = 360;
/** A job's heartbeat shares the thread. */
const ROWS_PER_TURN = 65_536;

export interface CellTableOptions {
  /** The names of the three columns, if not `cell`, `lon` and `lat`. */
  cell?: string;
  lon?: string;
  lat?: string;
  crs?: Crs;
  encoding?: string;
  delimiter?: string;
  signal?: AbortSignal;
  onProgress?(fraction: number): void;
}

function degreesAt(table: Table, batch: RowBatch, index: number, column: number): number {
  const cell = batch.rows[index][column];
  const degrees = cell === null ? undefined : table.numberOf(cell);
  if (degrees !== undefined) return degrees;
  const found = cell === null ? 'empty' : `${quoted(cell)}, not a number of degrees such as 120.15`;
  throw new InputError(`${placeOf(batch, index)}: ${quoted(table.columns[column])} is ${found}`);
}

function whyOffTheGlobe(lon: number, lat: number): string | undefined {
  if (Math.abs(lon) <= 180 && Math.abs(lat) <= 90) return undefined;
  if (Math.abs(lat) <= 180 && Math.abs(lon) <= 90) return 'longitude and latitude seem to be swapped';
  if (Math.max(Math.abs(lon), Math.abs(lat)) > FULL_TURN) {
    return 'these seem to be projected or scaled coordinates; convert them to degrees';
  }
  return 'longitude lies within ±180, and latitude within ±90';
}

interface CellRows {
  ids: SubjectKey[];
  lons: number[];
  lats: number[];
  lines: number[];
  units: string[];
}

async function toCellTable(rows: CellRows, crs: Crs): Promise<CellTable> {
  const ids = new KeyIndexBuilder(rows.ids.length);
  const firstRows = new Uint32Array(rows.ids.length);
  const lons = new Float64Array(rows.ids.length);
  const lats = new Float64Array(rows.ids.length);
  for (const [row, id] of rows.ids.entries()) {
    if (row % ROWS_PER_TURN === 0) await yieldToEvents();
    const next = ids.size;
    const index = ids.add(id);
    if (index === next) {
      firstRows[index] = row;
      [lons[index], lats[index]] = toWgs84(rows.lons[row], rows.lats[row], crs);
    }
    const first = firstRows[index];
    if (rows.lons[first] !== rows.lons[row] || rows.lats[first] !== rows.lats[row]) {
      const [here, there] = [row, first].map((i) => `${rows.units[i]} ${rows.lines[i]}`);
      throw new InputError(
        `${here} repeats the cell ${quoted(subjectOf(id))} of ${there} at another position`,
      );
    }
  }
  return new CellTable(ids.finish(), lons.subarray(0, ids.size), lats.subarray(0, ids.size));
}

/** Reads a table of base stations. Columns other than the three are passed over. */
export async function readCellTable(path: string, options: CellTableOptions = {}): Promise<CellTable> {
  const { encoding, delimiter, signal } = options;
  const requiredColumns = [options.cell ?? 'cell', options.lon ?? 'lon', options.lat ?? 'lat'];
  if (new Set(requiredColumns).size < 3) throw new InputError('cell, lon and lat must be different columns');
  const table = await openTable(path, { requiredColumns, encoding, delimiter, signal });
  const [idColumn, lonColumn, latColumn] = requiredColumns.map((name) => table.columns.indexOf(name));

  const rows: CellRows = { ids: [], lons: [], lats: [], lines: [], units: [] };
  for await (const batch of table.batches()) {
    for (let i = 0; i < batch.rows.length; i++) {
      rows.ids.push(keyAt(table, batch, i, idColumn));
      const lon = degreesAt(table, batch, i, lonColumn);
      const lat = degreesAt(table, batch, i, latColumn);
      const cause = whyOffTheGlobe(lon, lat);
      if (cause)
        throw new InputError(`${placeOf(batch, i)} has longitude ${lon} and latitude ${lat}: ${cause}`);
      rows.lons.push(lon);
      rows.lats.push(lat);
      rows.lines.push(batch.lines[i]);
      rows.units.push(batch.unit);
    }
    if (rows.ids.length > MAX_CELLS) throw new InputError(`a cell table has at most ${MAX_CELLS} rows`);
    options.onProgress?.(batch.progress);
  }
  if (rows.ids.length === 0) throw new InputError('the table has a header, but no cells');
  return toCellTable(rows, options.crs ?? 'wgs84');
}
