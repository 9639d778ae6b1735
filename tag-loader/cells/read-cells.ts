import { setImmediate as yieldToEvents } from 'node:timers/promises';
import { CellTable } from '../../shared/cells/cell-table.ts';
import { type Crs, toWgs84 } from '../../shared/geo/crs.ts';
import { InputError } from '../../shared/input-error.ts';
import { isNoPosition, isPlaceholder } from '../../shared/sources/placeholders.ts';
import { KeyIndexBuilder } from '../../shared/storage/key-index.ts';
import { type SubjectKey, subjectOf } from '../../shared/subject.ts';
import { openTable } from '../../shared/tables/read-table.ts';
import { type FileOptions, placeOf, quoted, type RowBatch, type Table } from '../../shared/tables/table.ts';
import { cellIdAt, openKeyed } from './cell-key.ts';

const MAX_CELLS = 10_000_000;
/** No way of writing degrees goes past this. */
const FULL_TURN = 360;
/** A job's heartbeat shares the thread. */
const ROWS_PER_TURN = 65_536;

export interface CellTableOptions extends FileOptions {
  /** The column of ids, or those of their parts. */
  cell?: string | string[];
  /** Each source's cell fields, which are looked for if `cell` is not given. */
  sourceKeys?: string[][];
  lon?: string;
  lat?: string;
  crs?: Crs;
  signal?: AbortSignal;
  onProgress?(fraction: number): void;
}

/** Undefined for a station that was never surveyed, which is exported at a place such as 0,0, or with no values. */
function positionAt(table: Table, batch: RowBatch, index: number, columns: number[]): number[] | undefined {
  const row = batch.rows[index];
  const lon = table.degreesOf(row[columns[0]] ?? '');
  const lat = table.degreesOf(row[columns[1]] ?? '');
  if (lon !== undefined && lat !== undefined) return isNoPosition(lon, lat) ? undefined : [lon, lat];
  const cells = columns.map((column) => row[column]);
  if (cells.every((cell) => cell === null || isPlaceholder(cell))) return undefined;
  const bad = lon === undefined ? 0 : 1;
  const found =
    cells[bad] === null ? 'empty' : `${quoted(cells[bad])}, not a number of degrees such as 120.15`;
  throw new InputError(`${placeOf(batch, index)}: ${quoted(table.columns[columns[bad]])} is ${found}`);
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
        `${here} repeats the cell ${quoted(subjectOf(id))} of ${there} at another position: ` +
          'if an id has several parts, name the column of each with cell=COLUMN',
      );
    }
  }
  return new CellTable(ids.finish(), lons.subarray(0, ids.size), lats.subarray(0, ids.size));
}

/** Reads a table of base stations. Columns other than those of the id and the position are passed over. */
export async function readCellTable(
  path: string,
  options: CellTableOptions = {},
): Promise<{ cells: CellTable; warnings: string[] }> {
  const { cell, sourceKeys = [], encoding, delimiter, decimalMark, signal } = options;
  const position = [options.lon ?? 'lon', options.lat ?? 'lat'];
  function open(key: string[]): Promise<Table> {
    const requiredColumns = [...key, ...position];
    if (new Set(requiredColumns).size < requiredColumns.length) {
      throw new InputError('cell, lon and lat must be different columns');
    }
    return openTable(path, { requiredColumns, encoding, delimiter, decimalMark, signal });
  }
  const { table, key } = await openKeyed(open, cell === undefined ? undefined : [cell].flat(), sourceKeys);
  const [idColumns, positionColumns] = [key, position].map((names) =>
    names.map((name) => table.columns.indexOf(name)),
  );

  const rows: CellRows = { ids: [], lons: [], lats: [], lines: [], units: [] };
  let unplacedCount = 0;
  let firstUnplaced: string | undefined;
  for await (const batch of table.batches()) {
    for (let i = 0; i < batch.rows.length; i++) {
      const id = cellIdAt(table, batch, i, idColumns);
      const degrees = positionAt(table, batch, i, positionColumns);
      if (degrees === undefined) {
        unplacedCount++;
        firstUnplaced ??= `${quoted(subjectOf(id))} in ${placeOf(batch, i)}`;
        continue;
      }
      const [lon, lat] = degrees;
      const cause = whyOffTheGlobe(lon, lat);
      if (cause)
        throw new InputError(`${placeOf(batch, i)} has longitude ${lon} and latitude ${lat}: ${cause}`);
      rows.ids.push(id);
      rows.lons.push(lon);
      rows.lats.push(lat);
      rows.lines.push(batch.lines[i]);
      rows.units.push(batch.unit);
    }
    if (rows.ids.length > MAX_CELLS) throw new InputError(`a cell table has at most ${MAX_CELLS} rows`);
    options.onProgress?.(batch.progress);
  }
  if (rows.ids.length === 0) {
    throw new InputError(
      firstUnplaced ? 'no cell has a position: each is empty or 0,0' : 'the table has a header, but no cells',
    );
  }
  const unplaced = firstUnplaced
    ? [`rows passed over because they have no position, or 0,0: ${unplacedCount}, such as ${firstUnplaced}`]
    : [];
  return {
    cells: await toCellTable(rows, options.crs ?? 'wgs84'),
    warnings: [...table.warnings, ...unplaced],
  };
}
