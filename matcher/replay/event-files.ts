import { createReadStream } from 'node:fs';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { parse as parseExactly } from 'lossless-json';
import { InputError } from '../../shared/input-error.ts';
import type { Source } from '../../shared/model/source.ts';
import type { DecodedEvent } from '../../shared/sources/event.ts';
import { compileEventReader } from '../../shared/sources/event-reader.ts';
import {
  compileRecordDecoder,
  type EventSink,
  MAX_RECORD_BYTES,
} from '../../shared/sources/record-decoder.ts';
import { keyAt } from '../../shared/tables/key-cell.ts';
import { openTable, placeOf, type Table } from '../../shared/tables/read-table.ts';

export interface FileSink {
  accept(event: DecodedEvent): void;
  /** `place` is such as "line 7". */
  reject(place: string, reason: string): void;
}

const NEWLINE = 10;

/**
 * Reads a file of events. JSON Lines goes through the decoder that a topic's records would, so one bad line
 * spoils no other; anything else is a table whose header names the fields.
 */
export async function readEventFile(path: string, source: Source, sink: FileSink): Promise<void> {
  if (await isJsonLines(path)) await readRecords(path, source, sink);
  else await readRows(path, source, sink);
}

function openBytes(path: string): Readable {
  const stored = createReadStream(path);
  return path.endsWith('.gz') ? pipeline(stored, createGunzip(), () => {}) : stored;
}

async function isJsonLines(path: string): Promise<boolean> {
  if (/\.(jsonl|ndjson)(\.gz)?$/i.test(path)) return true;
  try {
    for await (const chunk of openBytes(path)) return String(chunk).trimStart().startsWith('{');
  } catch {
    // The table reader takes a folder of parts, and says what is wrong with anything else.
  }
  return false;
}

async function readRecords(path: string, source: Source, sink: FileSink): Promise<void> {
  const decode = compileRecordDecoder(source);
  let line = 0;
  const events: EventSink = { accept: sink.accept, reject: (reason) => sink.reject(`line ${line}`, reason) };
  const readLine = (bytes: Buffer): void => {
    line++;
    if (bytes.length > 16 || bytes.toString().trim() !== '') decode(bytes, events);
  };
  let rest: Buffer = Buffer.alloc(0);
  try {
    for await (const chunk of openBytes(path)) {
      rest = Buffer.concat([rest, chunk]);
      for (let end = rest.indexOf(NEWLINE); end >= 0; end = rest.indexOf(NEWLINE)) {
        readLine(rest.subarray(0, end));
        rest = rest.subarray(end + 1);
      }
      if (rest.length > MAX_RECORD_BYTES) {
        throw new InputError(`line ${line + 1} is longer than ${MAX_RECORD_BYTES} bytes`);
      }
    }
  } catch (error) {
    throw error instanceof Error && 'errno' in error ? new InputError(error.message) : error;
  }
  readLine(rest);
}

async function readRows(path: string, source: Source, sink: FileSink): Promise<void> {
  const { subject, time, cell = [], lon = [], lat = [], fields } = source;
  // A nested path names a member of a column, not a column.
  const needed = [subject, time, cell, lon, lat].flat().filter((name) => !name.includes('.'));
  const table = await openTable(path, { requiredColumns: [...new Set(needed)] });
  const names = [...new Set([subject, time, cell, lon, lat, Object.keys(fields)].flat())];
  const columns = table.columns.map((column) => columnReader(table, column, names, source));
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
