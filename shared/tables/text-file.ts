import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { pipeline, type Readable } from 'node:stream';
import { TextDecoder } from 'node:util';
import { createGunzip } from 'node:zlib';
import { InputError } from '../input-error.ts';
import { decoderFor } from '../text.ts';
import { checkExpansion } from './expansion.ts';
import { quoted } from './table.ts';

const CHUNK_BYTES = 64 * 1024;
/** The longest row, in characters. It bounds memory when a quote is never closed. */
export const MAX_ROW_LENGTH = 2 ** 20;

export interface TextFile {
  path: string;
  gzipped: boolean;
  encoding: string;
}

export interface TextChunk {
  text: string;
  progress: number;
  isLast: boolean;
}

export function checkEncoding(encoding: string): void {
  try {
    new TextDecoder(encoding);
  } catch {
    throw new InputError(`${quoted(encoding)} is not a known encoding, such as utf-8, gb18030 or utf-16le`);
  }
}

export function countLineEnds(text: string): number {
  return text.match(/\r\n?|\n/g)?.length ?? 0;
}

async function* decode(file: TextFile, fatal: boolean): AsyncIterable<TextChunk> {
  let decoder: TextDecoder | undefined;
  const { size } = await stat(file.path);
  const stored = createReadStream(file.path, { highWaterMark: CHUNK_BYTES });
  const gunzip = file.gzipped ? createGunzip({ chunkSize: CHUNK_BYTES }) : undefined;
  const bytes: Readable = gunzip ? pipeline(stored, gunzip, () => {}) : stored;
  // A chunk never ends in a CR, so that no reader sees half of a CRLF.
  let held = '';
  let unpackedBytes = 0;
  for await (const chunk of bytes) {
    unpackedBytes += chunk.length;
    // Against the packed bytes taken in so far, not the whole file, so that the refusal comes early.
    if (gunzip) checkExpansion(gunzip.bytesWritten, unpackedBytes);
    decoder ??= decoderFor(chunk, file.encoding, { fatal });
    const text = held + decoder.decode(chunk, { stream: true });
    held = text.endsWith('\r') ? '\r' : '';
    yield { text: held ? text.slice(0, -1) : text, progress: stored.bytesRead / size, isLast: false };
  }
  yield { text: held + (decoder?.decode() ?? ''), progress: 1, isLast: true };
}

/** The decoder does not say where it failed, so the file is read again, with a mark in place of bad bytes. */
async function lineOfBadBytes(file: TextFile, goodChunks: number): Promise<number> {
  let line = 1;
  let chunks = 0;
  for await (const { text } of decode(file, false)) {
    const mark = chunks++ < goodChunks ? -1 : text.indexOf('\ufffd');
    line += countLineEnds(mark < 0 ? text : text.slice(0, mark));
    if (mark >= 0) break;
  }
  return line;
}

export async function* readText(file: TextFile): AsyncIterable<TextChunk> {
  let goodChunks = 0;
  try {
    for await (const chunk of decode(file, true)) {
      yield chunk;
      goodChunks++;
    }
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code?.startsWith('Z_')) throw new InputError(`the gzip file is damaged or cut short: ${message}`);
    if (code !== 'ERR_ENCODING_INVALID_ENCODED_DATA') throw error;
    throw new InputError(
      `line ${await lineOfBadBytes(file, goodChunks)} has bytes that are not ${file.encoding}: ` +
        'save the file as UTF-8, or name its encoding, as with encoding=gb18030, windows-1252 or utf-16le',
    );
  }
}

/** At least the first `length` characters, or all that there are. */
export async function readHead(file: TextFile, length: number): Promise<Omit<TextChunk, 'progress'>> {
  let text = '';
  for await (const chunk of readText(file)) {
    text += chunk.text;
    if (text.length >= length && !chunk.isLast) return { text, isLast: false };
  }
  return { text, isLast: true };
}
