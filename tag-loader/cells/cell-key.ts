/** Which columns of a table make a cell's id. Several are joined with "-", as a source joins its fields. */
import { InputError } from '../../shared/input-error.ts';
import type { Source } from '../../shared/model/source.ts';
import { cellPartOf } from '../../shared/sources/id-text.ts';
import { type SubjectKey, subjectOf, toSubjectKey } from '../../shared/subject.ts';
import { isAmong, MissingColumnsError } from '../../shared/tables/header.ts';
import { keyAt } from '../../shared/tables/key-cell.ts';
import { quoted, type RowBatch, type Table } from '../../shared/tables/table.ts';

const USUAL_COLUMN = 'cell';

export interface KeyedTable {
  table: Table;
  /** As the table spells them. */
  key: string[];
}

/** Opens the table with these columns required. */
type OpenWith = (key: string[]) => Promise<Table>;

const shown = (key: string[]): string => key.map(quoted).join(' + ');
const isUsual = (key: string[]): boolean => key.length === 1 && isAmong(USUAL_COLUMN, key);
const hasParts = (id: string, count: number): boolean => id.split('-').length >= count;

export function cellIdAt(table: Table, batch: RowBatch, index: number, columns: number[]): SubjectKey {
  const row = batch.rows[index];
  for (const column of columns) if (row[column]?.includes('.')) row[column] = cellPartOf(row[column]);
  if (columns.length === 1) return keyAt(table, batch, index, columns[0]);
  return toSubjectKey(columns.map((column) => subjectOf(keyAt(table, batch, index, column))).join('-'));
}

/** The distinct ways in which sources name a cell. */
export function cellKeysOf(sources: Pick<Source, 'cell'>[]): string[][] {
  const keys = sources.flatMap(({ cell }) => (cell === undefined ? [] : [[cell].flat()]));
  return [...new Map(keys.map((key) => [JSON.stringify(key).toLowerCase(), key])).values()];
}

/** One row's id, by any of the table's columns. A row whose `cell` has parts tells the most. */
async function sampleId(table: Table): Promise<((key: string[]) => string) | undefined> {
  const columnOf = (name: string): number => table.columns.findIndex((column) => isAmong(column, [name]));
  const usual = columnOf(USUAL_COLUMN);
  for await (const { rows } of table.batches()) {
    const row = rows.find((cells) => cells[usual]?.includes('-')) ?? rows[0];
    if (row) return (key) => key.map((name) => row[columnOf(name)]).join('-');
  }
  return undefined;
}

async function openWithAny(keys: string[][], open: OpenWith): Promise<KeyedTable> {
  let refusal: MissingColumnsError | undefined;
  for (const key of keys) {
    try {
      return { table: await open(key), key };
    } catch (error) {
      if (!(error instanceof MissingColumnsError)) throw error;
      refusal ??= error;
    }
  }
  const sought = keys.length > 1 ? `. The ids may also be in ${keys.slice(1).map(shown).join(' or ')}` : '';
  throw new InputError(
    `${refusal?.message}${sought}. Name other columns with cell=COLUMN, lon=COLUMN and lat=COLUMN`,
  );
}

/** Of the keys whose columns the table has, the one that gives ids as events have them. */
async function chooseKey(table: Table, present: string[][], sourceKeys: string[][]): Promise<string[]> {
  const idBy = sourceKeys.length > 0 ? await sampleId(table) : undefined;
  if (idBy === undefined) return present[0];
  const usual = present.find(isUsual);
  const usualId = usual ? idBy(usual) : '';
  // Where `cell` is one of a key's columns, it holds either that part, or the whole id.
  const named = present.filter(
    (key) => !isUsual(key) && !(isAmong(USUAL_COLUMN, key) && hasParts(usualId, key.length)),
  );
  const mayBeUsual = usual !== undefined && sourceKeys.some((key) => hasParts(usualId, key.length));
  if (mayBeUsual && named.some((key) => idBy(key) === usualId)) return usual;

  const rivals = mayBeUsual ? [usual, ...named] : named;
  if (new Set(rivals.map(idBy)).size === 1) return rivals[0];
  const cause =
    rivals.length === 0
      ? `no event would have the cell ${quoted(usualId)}, as the sources join ${sourceKeys.map(shown).join(' or ')}`
      : `the ids could be in ${rivals.map(shown).join(' or ')}`;
  throw new InputError(`${cause}: name the column of ids with cell=COLUMN, once for each part`);
}

/** With no columns given, the ids are in those that are named as a source's cell fields, or else in `cell`. */
export async function openKeyed(
  open: OpenWith,
  given: string[] | undefined,
  sourceKeys: string[][],
): Promise<KeyedTable> {
  if (given !== undefined) return { table: await open(given), key: given };
  const keys = cellKeysOf([{ cell: USUAL_COLUMN }, ...sourceKeys.map((cell) => ({ cell }))]);
  const first = await openWithAny(keys, open);
  const present = keys.filter((key) => key.every((name) => isAmong(name, first.table.columns)));
  const key = await chooseKey(first.table, present, sourceKeys);
  return key === first.key ? first : { table: await open(key), key };
}
