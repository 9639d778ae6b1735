import { open } from 'node:fs/promises';
import { InputError } from '../input-error.ts';
import { openDelimited } from './delimited.ts';
import { resolveColumns } from './header.ts';
import { openJsonLines } from './json-lines.ts';
import type { Part, TableOptions } from './table.ts';
import { checkEncoding, readHead } from './text-file.ts';

const GZIP = '1f8b';
const ZIP = '504b0304';
/** "PAR1", then the first field of a Thrift structure, which tells it from a column of that name. */
const PARQUET = '5041523115';
const UNSUPPORTED = [
  ['d0cf11e0', 'an old or password-protected Excel file: save it as xlsx or CSV, with no password'],
  ['28b52ffd', 'compressed with zstd: unpack it, or use gzip'],
  ['fd377a58', 'compressed with xz: unpack it, or use gzip'],
  ['377abcaf', 'a 7z archive: unpack it'],
  ['4f626a01', 'an Avro file: export it as Parquet or CSV'],
];

async function magicOf(path: string): Promise<string> {
  const file = await open(path, 'r');
  const { buffer, bytesRead } = await file.read(Buffer.alloc(8), 0, 8, 0).finally(() => file.close());
  return buffer.toString('hex', 0, bytesRead);
}

async function openByContent(path: string, options: TableOptions): Promise<Part> {
  const magic = await magicOf(path);
  // These two bring large libraries, which most tables do not need.
  if (magic.startsWith(PARQUET)) return (await import('./parquet.ts')).openParquet(path);
  if (magic.startsWith(ZIP)) return (await import('./xlsx.ts')).openXlsx(path, options.requiredColumns);
  const unsupported = UNSUPPORTED.find(([start]) => magic.startsWith(start));
  if (unsupported) throw new InputError(`the file is ${unsupported[1]}`);

  const file = { path, gzipped: magic.startsWith(GZIP), encoding: options.encoding ?? 'utf-8' };
  checkEncoding(file.encoding);
  const { text } = await readHead(file, 1024);
  if (/^\s*\[\s*\{/.test(text)) {
    throw new InputError('the file is one JSON array: write it as JSON Lines, with one object on each line');
  }
  if (/^--.*\r\ncontent-disposition: form-data/i.test(text)) {
    throw new InputError('this is a multipart form: send the file itself, as with curl --data-binary @FILE');
  }
  return /^\s*\{\s*["}]/.test(text) ? openJsonLines(file, options) : openDelimited(file, options);
}

/** Opens one file, whatever it is named. */
export async function openPart(path: string, options: TableOptions): Promise<Part> {
  const part = await openByContent(path, options);
  return { ...part, columns: resolveColumns(part.columns, options.requiredColumns) };
}
