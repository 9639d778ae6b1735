import { stat } from 'node:fs/promises';
import { InputError } from '../input-error.ts';
import { openFolder } from './folder.ts';
import { NumberConvention } from './number-convention.ts';
import { openPart } from './open-part.ts';
import { type Part, type RowBatch, type Table, type TableOptions, UNSTATED } from './table.ts';
import { TotalRows } from './total-rows.ts';

export { type Cell, placeOf, type RowBatch, type Table, type TableOptions } from './table.ts';

async function openPath(path: string, options: TableOptions): Promise<Part> {
  try {
    const entry = await stat(path);
    if (entry.isDirectory()) return await openFolder(path, options);
    if (entry.isFile()) return await openPart(path, options);
    throw new InputError(
      `${path} is not a file or a folder: a table is read more than once, so save it first`,
    );
  } catch (error) {
    const { code, path: culprit } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' || code === 'ENOTDIR') throw new InputError(`there is no file at ${culprit}`);
    if (code === 'EACCES') throw new InputError(`there is no permission to read ${culprit}`);
    throw error;
  }
}

function finite(decimal: string | undefined): number | undefined {
  const value = Number(decimal);
  return Number.isFinite(value) ? value : undefined;
}

/**
 * Opens CSV or other delimited text, JSON Lines (either may be gzipped), xlsx or Parquet, or a folder of such
 * parts. Nothing is held open but while `batches` is being read.
 */
export async function openTable(path: string, options: TableOptions): Promise<Table> {
  const {
    columns,
    headerRow,
    text,
    hasArrays = false,
    warnings,
    textNumbers,
    batches,
  } = await openPath(path, options);
  const numbers = new NumberConvention(text, options.decimalMark, textNumbers);
  const keyColumn = Math.max(0, columns.indexOf(options.requiredColumns[0]));
  let totals: TotalRows | undefined;
  return {
    columns: [...columns],
    headerRow,
    hasArrays,
    async *batches(shortcutFor): AsyncIterable<RowBatch> {
      const found = new TotalRows(keyColumn, (headerRow?.line ?? 1) + 1);
      totals = found;
      for await (const batch of batches(shortcutFor)) {
        options.signal?.throwIfAborted();
        const isFilled = batch.rows.map(
          (row, i) => row.some((cell) => cell !== null && cell !== UNSTATED) && !found.isTotal(batch, i),
        );
        const keep = <Item>(items: Item[]): Item[] => items.filter((_, i) => isFilled[i]);
        yield isFilled.includes(false)
          ? { ...batch, rows: keep(batch.rows), lines: keep(batch.lines) }
          : batch;
      }
    },
    decimalOf: (cell) => numbers.decimalOf(cell),
    numberOf: (cell) => finite(numbers.decimalOf(cell)),
    doubtAbout: (cell) => numbers.doubtAbout(cell),
    degreesOf: (cell) => finite(numbers.degreesOf(cell)),
    get warnings() {
      return [...(warnings?.() ?? []), ...(totals?.warnings ?? [])];
    },
  };
}
