import { createReadStream } from 'node:fs';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { InputError } from '../../shared/input-error.ts';
import type { Source } from '../../shared/model/source.ts';
import { MAX_ROW_LINES } from '../../shared/sources/delimited-parts.ts';
import type { DecodedEvent } from '../../shared/sources/event.ts';
import { QuickDecoder } from '../../shared/sources/quick-decoder.ts';
import {
  compileRecordDecoder,
  type EventSink,
  MAX_RECORD_BYTES,
} from '../../shared/sources/record-decoder.ts';
import { openEventTable, readRows } from './event-rows.ts';

export interface FileSink {
  accept(event: DecodedEvent): void;
  /** `place` is such as "line 7". */
  reject(place: string, reason: string): void;
  warn(message: string): void;
}

const NEWLINE = 10;
const QUOTE = 34;

/**
 * Reads a file of events. JSON Lines, and a delimited source's own lines, go through the decoder that a topic's
 * records would; anything else is a table whose header names the fields.
 */
export async function readEventFile(path: string, source: Source, sink: FileSink): Promise<void> {
  const head = await headOf(path);
  // An array over many lines is not lines of JSON, though a few of them may look like events.
  if (/^\s*\[\s*\{/.test(String(head)) && !isJson(String(head).trim().split('\n')[0])) {
    throw new InputError('the file is one JSON array: write it as JSON Lines, with one object on each line');
  }
  if (/\.(jsonl|ndjson)(\.gz)?$/i.test(path) || String(head).trimStart().startsWith('{')) {
    const columns = source.envelope === undefined ? undefined : source.columns;
    return readRecords(path, { ...source, format: 'json', columns }, sink);
  }
  const table = await openEventTable(path, source).catch((error: unknown) => {
    if (error instanceof InputError && isOwnLines(head, source)) return undefined;
    throw error;
  });
  return table ? readRows(table, source, sink) : readRecords(path, source, sink);
}

function openBytes(path: string): Readable {
  const stored = createReadStream(path);
  return path.endsWith('.gz') ? pipeline(stored, createGunzip(), () => {}) : stored;
}

async function headOf(path: string): Promise<Buffer> {
  try {
    for await (const chunk of openBytes(path)) return chunk;
  } catch {
    // The table reader takes a folder of parts, and says what is wrong with anything else.
  }
  return Buffer.alloc(0);
}

function isJson(text: string): boolean {
  try {
    return JSON.parse(text) !== undefined;
  } catch {
    return false;
  }
}

function isOwnLines(head: Buffer, source: Source): boolean {
  let eventCount = 0;
  if (source.format === 'delimited')
    compileRecordDecoder(source)(head, { accept: () => eventCount++, reject() {} });
  return eventCount > 0;
}

function countQuotes(bytes: Buffer): number {
  let count = 0;
  for (let at = bytes.indexOf(QUOTE); at >= 0; at = bytes.indexOf(QUOTE, at + 1)) count++;
  return count;
}

/** Each line is a record, or each run of lines that a quoted value spans. */
async function readRecords(path: string, source: Source, sink: FileSink): Promise<void> {
  const decode = compileRecordDecoder(source);
  const quick = QuickDecoder.of(source);
  const hasQuoting = source.format === 'delimited' && source.quoting !== false;
  let line = 1;
  let lineCount = 0;
  let quoteCount = 0;
  let searched = 0;
  const events: EventSink = {
    accept: sink.accept,
    reject: (reason) =>
      sink.reject(lineCount > 1 ? `lines ${line} to ${line + lineCount - 1}` : `line ${line}`, reason),
  };
  let rest: Buffer = Buffer.alloc(0);
  try {
    for await (const chunk of openBytes(path)) {
      rest = Buffer.concat([rest, chunk]);
      for (let end = rest.indexOf(NEWLINE, searched); end >= 0; end = rest.indexOf(NEWLINE, searched)) {
        if (hasQuoting) quoteCount += countQuotes(rest.subarray(searched, end));
        searched = end + 1;
        if (++lineCount < MAX_ROW_LINES && quoteCount % 2 === 1) continue;
        const event = quick?.decode(rest, 0, end);
        if (event === undefined) decode(rest.subarray(0, end), events);
        else sink.accept(event);
        rest = rest.subarray(searched);
        line += lineCount;
        lineCount = quoteCount = searched = 0;
      }
      if (rest.length > MAX_RECORD_BYTES)
        throw new InputError(`line ${line} is longer than ${MAX_RECORD_BYTES} bytes`);
    }
  } catch (error) {
    throw error instanceof Error && 'errno' in error ? new InputError(error.message) : error;
  }
  if (searched < rest.length) lineCount++;
  decode(rest, events);
}
