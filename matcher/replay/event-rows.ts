import { InputError } from '../../shared/input-error.ts';
import type { Source } from '../../shared/model/source.ts';
import type { DecodedEvent } from '../../shared/sources/event.ts';
import { compileEventReader } from '../../shared/sources/event-reader.ts';
import { parseExactly } from '../../shared/sources/json-parts.ts';
import { keyAt } from '../../shared/tables/key-cell.ts';
import { openTable, placeOf, type Table } from '../../shared/tables/read-table.ts';
import type { FileSink } from './event-files.ts';

export function openEventTable(path: string, source: Source): Promise<Table> {
  const { subject, time, cell = [], lon = [], lat = [], encoding } = source;
  // A nested path names a member of a column, not a column.
  const needed = [subject, time, cell, lon, lat].flat().filter((name) => !name.includes('.'));
  return openTable(path, { requiredColumns: [...new Set(needed)], encoding });
}

export async function readRows(table: Table, source: Source, sink: FileSink): Promise<void> {
  const { subject, time, cell = [], lon = [], lat = [], fields } = source;
  const names = [...new Set([subject, time, cell, lon, lat, Object.keys(fields)].flat())];
  const columns = table.columns.map((column) => columnReader(table, column, names, source));
  const found = table.columns.map((column) => column.toLowerCase());
  for (const field of Object.keys(fields)) {
    const isIn = (column: string): boolean => `${field.toLowerCase()}.`.startsWith(`${column}.`);
    if (!found.some(isIn)) sink.warn(`no column is named "${field}", so no event has that field`);
  }
  const subjectColumn = table.columns.indexOf(subject);
  const readEvent = compileEventReader(source);

  for await (const batch of table.batches()) {
    batch.rows.forEach((row, index) => {
      const place = placeOf(batch, index);
      let event: DecodedEvent;
      try {
        if (subjectColumn >= 0) keyAt(table, batch, index, subjectColumn);
        const members = row.flatMap((text, at) => (text === null ? [] : [columns[at](text)]));
        event = readEvent(Object.fromEntries(members));
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        sink.reject(place, error.message.replace(`${place}: `, ''));
        return;
      }
      sink.accept(event);
    });
  }
}

/** A table has only text, so numbers are read in its convention, and nested values as JSON. */
function columnReader(
  table: Table,
  column: string,
  names: readonly string[],
  source: Source,
): (text: string) => [name: string, value: unknown] {
  const name = names.includes(column)
    ? column
    : (names.find((each) => each.toLowerCase() === column.toLowerCase()) ?? column);
  const type = Object.hasOwn(source.fields, name) ? source.fields[name] : undefined;
  const isEpoch = name === source.time && source.timeFormat.startsWith('epoch-');
  if (isEpoch) {
    return (text) => {
      if (/e\+/i.test(text))
        throw new InputError(`"${name}" is ${text}, a time that a spreadsheet has rounded`);
      return [name, table.decimalOf(text) ?? text];
    };
  }
  if (type === 'number' || name === source.lon || name === source.lat) {
    return (text) => [name, table.decimalOf(text) ?? text];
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
