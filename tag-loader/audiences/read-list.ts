import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError } from '../../shared/input-error.ts';
import type { ListParams } from '../../shared/jobs/job.ts';
import { type SubjectKey, toSubjectKey } from '../../shared/subject.ts';
import { EmptyFileError, RaggedRowError } from '../../shared/tables/header.ts';
import { keyAt } from '../../shared/tables/key-cell.ts';
import { isPartName } from '../../shared/tables/parts-archive.ts';
import { openTable } from '../../shared/tables/read-table.ts';
import { quoted, type RowBatch, type Table } from '../../shared/tables/table.ts';
import { nationalKeys } from './national-keys.ts';

export type ListOptions = ListParams & { signal?: AbortSignal };

export interface SubjectList {
  /** Complete once the batches have been read. */
  readonly warnings: string[];
  batches(): AsyncIterable<{ keys: SubjectKey[]; progress: number }>;
}

const KNOWN_HEADER =
  /^(?:subjects?|msisdns?|imsi|(?:(?:subject|user|customer|subscriber|member)[ _-]?)?ids?|(?:phone|mobile)(?:[ _-]?(?:number|no))?|手机号码?|电话号码|用户号码|号码)$/i;
const TOP_ROWS = 100;

async function topOf(table: Table): Promise<string[]> {
  for await (const { rows } of table.batches()) {
    if (rows.length > 0) return rows.slice(0, TOP_ROWS).map(([cell]) => cell ?? '');
  }
  return [];
}

/**
 * The name of the column of subjects, or undefined if there is one column and its first row is a subject.
 * In doubt a row is a subject: a header that is kept matches nobody, but a subject that is lost escapes an exclusion.
 */
async function findKey(
  table: Table,
  { header }: ListOptions,
  warnings: string[],
): Promise<string | undefined> {
  const { columns, headerRow } = table;
  const [first] = columns;
  if (columns.length > 1) {
    const known = columns.filter((column) => KNOWN_HEADER.test(column));
    if (known.length === 1) return known[0];
    const names = columns.slice(0, 12).map(quoted).join(', ');
    throw new InputError(
      `the table has several columns (${names}): name the one of subjects with key=COLUMN`,
    );
  }
  if (headerRow === undefined) return first;
  if (header === false) return undefined;
  if (header === true || KNOWN_HEADER.test(first)) return first;
  if (typeof toSubjectKey(first) === 'number') return undefined;

  const below = await topOf(table);
  const areNumbers = (cells: string[]): boolean =>
    cells.length > 0 && cells.every((cell) => /^\+?\d+$/.test(cell));
  const titleEnd = below.findIndex((cell) => KNOWN_HEADER.test(cell));
  if (
    titleEnd >= 0 &&
    areNumbers(below.slice(titleEnd + 1)) &&
    !below.slice(0, titleEnd).some((cell) => areNumbers([cell]))
  ) {
    return below[titleEnd];
  }
  if (/\d/.test(first)) return undefined;
  const [role, other] = areNumbers(below) ? ['a header', false] : ['a subject', true];
  warnings.push(`the first row, ${quoted(first)}, was taken as ${role}: if it is not, send header=${other}`);
  return areNumbers(below) ? first : undefined;
}

/** With no key to look for, the first row is taken for the header, though it may be a title. */
function withAdvice(error: unknown, { key }: ListOptions): unknown {
  if (!(error instanceof RaggedRowError) || key !== undefined) return error;
  return new InputError(
    `${error.message}: if the file has a title above its header, name the column of subjects with key=COLUMN`,
  );
}

async function openFile(path: string, options: ListOptions): Promise<SubjectList> {
  const { encoding, delimiter, decimalMark, signal } = options;
  const open = (...requiredColumns: string[]): Promise<Table> =>
    openTable(path, { requiredColumns, encoding, delimiter, decimalMark, signal });
  const warnings: string[] = [];
  let table = await (options.key === undefined ? open() : open(options.key));
  if (options.key === undefined && table.headerRow === undefined && table.columns.includes('filter')) {
    throw new InputError('this is a filter, not a list: send it with Content-Type: application/json');
  }
  const key =
    options.key ??
    (await findKey(table, options, warnings).catch((error) => Promise.reject(withAdvice(error, options))));
  if (key !== undefined && !table.columns.includes(key)) table = await open(key);
  const column = key === undefined ? 0 : table.columns.indexOf(key);
  const named = key === undefined ? { ...table, columns: ['subject'] } : table;
  const national = nationalKeys(options.countryPrefix);
  const keysOf = (batch: RowBatch): SubjectKey[] =>
    batch.rows.map((_, i) => national(keyAt(named, batch, i, column)));

  return {
    warnings,
    async *batches() {
      if (key === undefined && table.headerRow !== undefined) {
        const { cells, line } = table.headerRow;
        const rows = [cells.filter((cell) => cell !== null)];
        yield { keys: keysOf({ rows, lines: [line], unit: 'line', progress: 0 }), progress: 0 };
      }
      try {
        for await (const batch of table.batches()) yield { keys: keysOf(batch), progress: batch.progress };
      } catch (error) {
        throw withAdvice(error, options);
      }
      warnings.push(...table.warnings);
    },
  };
}

/** Opens any table that has a column of subjects, with or without a header. Each part of a folder has its own. */
export async function openList(path: string, options: ListOptions): Promise<SubjectList> {
  if (options.key !== undefined || !(await stat(path)).isDirectory()) return openFile(path, options);
  const parts: SubjectList[] = [];
  for (const name of (await readdir(path)).filter(isPartName).sort()) {
    try {
      parts.push(await openFile(join(path, name), options));
    } catch (error) {
      if (!(error instanceof EmptyFileError)) throw error;
    }
  }
  return {
    get warnings() {
      return [...new Set(parts.flatMap(({ warnings }) => warnings))];
    },
    async *batches() {
      for (const [i, part] of parts.entries()) {
        for await (const { keys, progress } of part.batches())
          yield { keys, progress: (i + progress) / parts.length };
      }
    },
  };
}
