import { createReadStream } from 'node:fs';
import { pipeline, type Readable } from 'node:stream';
import type { TextDecoder } from 'node:util';
import { createGunzip } from 'node:zlib';
import { InputError } from '../../shared/input-error.ts';
import type { Source } from '../../shared/model/source.ts';
import { compileDelimitedParts, MAX_ROW_LINES } from '../../shared/sources/delimited-parts.ts';
import { isWithin } from '../../shared/sources/event-time.ts';
import { charsetOf, type Part } from '../../shared/sources/part.ts';
import {
  compileRecordDecoder,
  type EventSink,
  MAX_RECORD_BYTES,
} from '../../shared/sources/record-decoder.ts';
import type { FileOptions } from '../../shared/tables/table.ts';
import { decoderFor } from '../../shared/text.ts';
import { QuickDecoder } from '../intake/quick-decoder.ts';
import { withSavedFile } from './event-pipe.ts';
import { openEventTable, readRows } from './event-rows.ts';
import { EventTally, type FileSink } from './event-tally.ts';

const NEWLINE = 10;
const QUOTE = 34;
const GZIP = Buffer.of(0x1f, 0x8b);

/**
 * Reads a file of events. JSON Lines, and a delimited source's own lines, go through the decoder that a topic's
 * records would; anything else is a table whose header names the fields.
 */
export async function readEventFile(
  path: string,
  source: Source,
  sink: FileSink,
  options: FileOptions = {},
): Promise<void> {
  const tally = new EventTally(source, sink);
  const encoding = options.encoding ?? source.encoding;
  await withSavedFile(path, (saved) => readEvents(saved, source, tally, { ...options, encoding }));
  tally.end();
}

async function readEvents(
  path: string,
  given: Source,
  tally: EventTally,
  options: FileOptions,
): Promise<void> {
  const file = await openLines(path, options.encoding);
  const source = { ...given, encoding: file.encoding, delimiter: options.delimiter ?? given.delimiter };
  const head = String(file.head).trim();
  // An array over many lines is not lines of JSON, though a few of them may look like events.
  if (/^\[\s*\{/.test(head) && !isJson(head.split('\n')[0])) {
    throw new InputError('the file is one JSON array: write it as JSON Lines, with one object on each line');
  }
  if (/\.(jsonl|ndjson)(\.gz)?$/i.test(path) || /^\[?\s*\{/.test(head)) {
    const columns = source.envelope === undefined ? undefined : source.columns;
    return readRecords(file, { ...source, format: 'json', columns }, tally);
  }
  const table = await openEventTable(path, source, options).catch((error: unknown) => {
    if (!(error instanceof InputError) || source.format !== 'delimited' || head === '') throw error;
    if (isOwnLines(file.head, source)) return undefined;
    const delimiter = JSON.stringify(source.delimiter ?? ',');
    throw new InputError(
      `${error.message}. Nor has any line the source's own columns, with ${delimiter} between them`,
    );
  });
  if (table) return readRows(table, source, tally);
  if (options.decimalMark === 'comma') {
    throw new InputError(
      "a feed's own lines have a decimal point: put a header above them to use decimalMark=comma",
    );
  }
  return readRecords(file, source, tally);
}

/** A file as bytes whose lines end at 0x0A. */
interface LineFile {
  head: Buffer;
  encoding: string | undefined;
  chunks(): AsyncIterable<Buffer>;
}

async function openLines(path: string, encoding: string | undefined): Promise<LineFile> {
  const isGzipped = (await firstOf(createReadStream(path))).subarray(0, GZIP.length).equals(GZIP);
  const unpacked = (): Readable =>
    isGzipped ? pipeline(createReadStream(path), createGunzip(), () => {}) : createReadStream(path);
  const head = await firstOf(unpacked());
  const found = decoderFor(head, encoding).encoding;
  if (!found.startsWith('utf-16')) {
    return { head, encoding: found === 'utf-8' ? undefined : encoding, chunks: unpacked };
  }
  const chunks = (): AsyncIterable<Buffer> => asUtf8(unpacked(), decoderFor(head, encoding));
  return { head: await firstOf(chunks()), encoding: undefined, chunks };
}

async function* asUtf8(chunks: AsyncIterable<Buffer>, decoder: TextDecoder): AsyncIterable<Buffer> {
  for await (const chunk of chunks) yield Buffer.from(decoder.decode(chunk, { stream: true }));
  yield Buffer.from(decoder.decode());
}

async function firstOf(chunks: AsyncIterable<Buffer>): Promise<Buffer> {
  try {
    for await (const chunk of chunks) return chunk;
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

/** Whether any line has the source's columns, whatever is in them. */
function isOwnLines(head: Buffer, source: Source): boolean {
  const isWhole = (part: Part): boolean => {
    try {
      return part.document(false) !== undefined;
    } catch {
      return false;
    }
  };
  return compileDelimitedParts(source)(head, charsetOf(source.encoding)).some(isWhole);
}

const isBadText = ({ code }: NodeJS.ErrnoException): boolean => code === 'ERR_ENCODING_INVALID_ENCODED_DATA';

function countQuotes(bytes: Buffer): number {
  let count = 0;
  for (let at = bytes.indexOf(QUOTE); at >= 0; at = bytes.indexOf(QUOTE, at + 1)) count++;
  return count;
}

/** Each line is a record, or each run of lines that a quoted value spans. */
async function readRecords(file: LineFile, source: Source, tally: EventTally): Promise<void> {
  const decode = compileRecordDecoder(source);
  const quick = QuickDecoder.of(source);
  const hasQuoting = source.format === 'delimited' && source.quoting !== false;
  let line = 1;
  let lineCount = 0;
  let quoteCount = 0;
  let searched = 0;
  const events: EventSink = {
    ...tally.bounds,
    accept: (event) => tally.accept(event),
    reject: (reason) =>
      tally.reject(lineCount > 1 ? `lines ${line} to ${line + lineCount - 1}` : `line ${line}`, reason),
  };
  let rest: Buffer = Buffer.alloc(0);
  try {
    for await (const chunk of file.chunks()) {
      rest = Buffer.concat([rest, chunk]);
      for (let end = rest.indexOf(NEWLINE, searched); end >= 0; end = rest.indexOf(NEWLINE, searched)) {
        if (hasQuoting) quoteCount += countQuotes(rest.subarray(searched, end));
        searched = end + 1;
        if (++lineCount < MAX_ROW_LINES && quoteCount % 2 === 1) continue;
        const event = quick?.decode(rest, 0, end);
        if (event === undefined || !isWithin(event.timeMs, tally.bounds))
          decode(rest.subarray(0, end), events);
        else tally.accept(event);
        rest = rest.subarray(searched);
        line += lineCount;
        lineCount = quoteCount = searched = 0;
      }
      if (rest.length > MAX_RECORD_BYTES)
        throw new InputError(`line ${line} is longer than ${MAX_RECORD_BYTES} bytes`);
    }
  } catch (error) {
    throw error instanceof Error && ('errno' in error || isBadText(error))
      ? new InputError(error.message)
      : error;
  }
  if (searched < rest.length) lineCount++;
  decode(rest, events);
}
