import { InputError } from '../../shared/input-error.ts';
import type { Source } from '../../shared/model/source.ts';
import type { DecodedEvent } from '../../shared/sources/event.ts';
import { compileEventReader } from '../../shared/sources/event-reader.ts';
import { checkEventTime } from '../../shared/sources/event-time.ts';
import { badValue } from '../../shared/sources/field-values.ts';
import { parseExactly } from '../../shared/sources/json-parts.ts';
import { compileTimeFormat } from '../../shared/sources/time-format.ts';
import { keyAt } from '../../shared/tables/key-cell.ts';
import { type Cell, openTable, placeOf, type Table } from '../../shared/tables/read-table.ts';
import type { FileOptions } from '../../shared/tables/table.ts';
import type { EventTally } from './event-tally.ts';

/** How a table's reader writes a cell that Parquet or a spreadsheet stores as a time. */
const TYPED_TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d/;

/** Among dates with times, a date alone is midnight: R and a spreadsheet's date format leave out 00:00:00. */
const DATE = /^\d{4}-\d\d-\d\d$/;
const DATE_AND_CLOCK = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*$/;

export function openEventTable(path: string, source: Source, options: FileOptions): Promise<Table> {
  const { subject, time, cell = [], lon = [], lat = [] } = source;
  // A nested path names a member of a column, not a column.
  const needed = [subject, time, cell, lon, lat].flat().filter((name) => !name.includes('.'));
  return openTable(path, { ...options, requiredColumns: [...new Set(needed)] });
}

export async function readRows(table: Table, source: Source, tally: EventTally): Promise<void> {
  const { subject, time, cell = [], lon = [], lat = [], fields } = source;
  const names = [...new Set([subject, time, cell, lon, lat, Object.keys(fields)].flat())];
  const columns = table.columns.map((column) => columnReader(table, column, names, source));
  const found = table.columns.map((column) => column.toLowerCase());
  for (const field of Object.keys(fields)) {
    const isIn = (column: string): boolean => `${field.toLowerCase()}.`.startsWith(`${column}.`);
    if (!found.some(isIn)) tally.lacksColumn(field);
  }
  const subjectColumn = table.columns.indexOf(subject);
  const cellColumns = [cell].flat().map((name) => table.columns.indexOf(name));
  const readEvent = compileRowReader(source);

  const timeColumn = source.timeFormat === 'iso' ? table.columns.indexOf(time) : -1;
  const hasDateAlone = (row: Cell[]): boolean => timeColumn >= 0 && DATE.test(row[timeColumn] ?? '');
  let isDateMidnight: boolean | undefined;
  for await (const batch of table.batches()) {
    if (batch.rows.some(hasDateAlone)) isDateMidnight ??= await hasClockTimes(table, timeColumn);
    batch.rows.forEach((row, index) => {
      const place = placeOf(batch, index);
      if (isDateMidnight && hasDateAlone(row)) row[timeColumn] += 'T00:00:00';
      let event: DecodedEvent;
      try {
        if (subjectColumn >= 0) keyAt(table, batch, index, subjectColumn);
        for (const at of cellColumns) if (mayBeGrouped(row[at])) keyAt(table, batch, index, at);
        const members = row.flatMap((text, at) => (text === null ? [] : [columns[at](text)]));
        event = readEvent(Object.fromEntries(members));
        checkEventTime(event.timeMs, tally.bounds, source.timeFormat);
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        tally.reject(place, error.message.replace(`${place}: `, ''));
        return;
      }
      tally.accept(event);
    });
  }
  for (const warning of table.warnings) tally.warn(warning);
}

/** Reads to the end, since the table's warnings are those of its last reading. */
async function hasClockTimes(table: Table, column: number): Promise<boolean> {
  let isFound = false;
  for await (const { rows } of table.batches())
    isFound ||= rows.some((row) => DATE_AND_CLOCK.test(row[column] ?? ''));
  return isFound;
}

/** As in 12,345. Only the table can tell whether that is a number that a spreadsheet has grouped. */
const mayBeGrouped = (text: string | null | undefined): boolean => /\d[^\w-]\d{3}$/.test(text ?? '');

/** A typed time needs no `timeFormat`, which says how the feed writes its own. */
function compileRowReader(source: Source): (row: Record<string, unknown>) => DecodedEvent {
  const readOwn = compileEventReader(source);
  if (source.timeFormat === 'iso') return readOwn;
  const readTyped = compileEventReader({ ...source, timeFormat: 'iso' });
  const parseOwn = compileTimeFormat(source.timeFormat, source.timeZone);
  const isTyped = (time: unknown): boolean => {
    if (typeof time !== 'string' || !TYPED_TIME.test(time)) return false;
    try {
      parseOwn(time);
      return false;
    } catch {
      return true;
    }
  };
  return (row) => (isTyped(row[source.time]) ? readTyped : readOwn)(row);
}

/** The name that the source has for a column, in any case unless another column is spelled just so. */
function nameOf(column: string, table: Table, names: readonly string[]): string {
  if (names.includes(column)) return column;
  const isMeant = (name: string): boolean =>
    name.toLowerCase() === column.toLowerCase() && !table.columns.includes(name);
  const name = names.find(isMeant);
  if (name === undefined) return column;
  const rival = table.columns.find(
    (other) => other !== column && other.toLowerCase() === name.toLowerCase() && !names.includes(other),
  );
  if (rival !== undefined)
    throw new InputError(`"${name}" could be "${column}" or "${rival}": spell it exactly`);
  return name;
}

/** A table has only text, so numbers are read in its convention, and nested values as JSON. */
function columnReader(
  table: Table,
  column: string,
  names: readonly string[],
  source: Source,
): (text: string) => [name: string, value: unknown] {
  const name = nameOf(column, table, names);
  const type = Object.hasOwn(source.fields, name) ? source.fields[name] : undefined;
  const isEpoch = name === source.time && source.timeFormat.startsWith('epoch-');
  if (isEpoch) return (text) => [name, table.decimalOf(text) ?? text];
  if (name === source.lon || name === source.lat) {
    return (text) => [name, String(table.degreesOf(text) ?? text)];
  }
  if (type === 'number') {
    return (text) => {
      const decimal = table.decimalOf(text);
      const doubt = decimal === undefined ? table.doubtAbout(text) : undefined;
      if (doubt !== undefined) throw badValue(name, text, doubt);
      if (decimal === undefined && /^-?[\d.\s]+,[\d.,]+$/.test(text)) {
        throw badValue(
          name,
          text,
          'is not a number: if it is one, name its mark with decimalMark=comma or point',
        );
      }
      return [name, decimal ?? text];
    };
  }
  if (type === 'json' || names.some((each) => each.startsWith(`${name}.`)))
    return (text) => [name, parseOrKeep(text)];
  return (text) => [name, text];
}

function parseOrKeep(text: string): unknown {
  try {
    return parseExactly(text);
  } catch {
    return text;
  }
}
