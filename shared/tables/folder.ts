import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError } from '../input-error.ts';
import { EmptyFileError } from './header.ts';
import { openPart } from './open-part.ts';
import { isPartName } from './parts-archive.ts';
import {
  type Cell,
  type Part,
  quoted,
  type RowBatch,
  type ShortcutFor,
  type TableOptions,
  UNSTATED,
} from './table.ts';

interface NamedPart extends Omit<Part, 'text'> {
  name: string;
  bytes: number;
}

function within(name: string, error: unknown): unknown {
  if (error instanceof InputError) error.message = `${name}: ${error.message}`;
  return error;
}

async function* readParts(
  parts: NamedPart[],
  columns: string[],
  unstated: Cell,
  shortcutFor: ShortcutFor | undefined,
): AsyncIterable<RowBatch> {
  const totalBytes = parts.reduce((sum, part) => sum + part.bytes, 0);
  let doneBytes = 0;
  for (const part of parts) {
    const order = columns.map((column) => part.columns.indexOf(column));
    const isInOrder = order.every((from, to) => from === to);
    const inPart: ShortcutFor = (file) =>
      isInOrder ? shortcutFor?.({ ...file, unit: `${part.name}, ${file.unit}` }) : undefined;
    try {
      for await (const { rows, lines, unit, progress } of part.batches(inPart)) {
        yield {
          rows: isInOrder ? rows : rows.map((row) => order.map((from) => (from < 0 ? unstated : row[from]))),
          lines,
          unit: `${part.name}, ${unit}`,
          progress: (doneBytes + progress * part.bytes) / totalBytes,
        };
      }
    } catch (error) {
      throw within(part.name, error);
    }
    doneBytes += part.bytes;
  }
}

/** The files of a folder as one table, in order of name. The first one shows how numbers are written. */
export async function openFolder(path: string, options: TableOptions): Promise<Part> {
  const parts: NamedPart[] = [];
  let firstText: Part['text'];
  for (const name of (await readdir(path)).filter(isPartName).sort()) {
    const entry = await stat(join(path, name));
    if (entry.isDirectory()) throw new InputError(`${name} is a folder: a table's parts lie side by side`);
    try {
      const { text, ...part } = await openPart(join(path, name), options);
      if (parts.length === 0) firstText = text;
      else if (text?.delimiter !== firstText?.delimiter) {
        throw new InputError(`its format or delimiter is not that of ${parts[0].name}`);
      }
      parts.push({ ...part, name, bytes: entry.size });
    } catch (error) {
      // A task that had no rows to write leaves an empty part.
      if (!(error instanceof EmptyFileError)) throw within(name, error);
    }
  }
  if (parts.length === 0) throw new InputError('the folder holds no table');

  const columns = [...new Set(parts.flatMap((part) => part.columns))];
  for (const part of parts.filter(({ sparse }) => !sparse)) {
    const lacking = columns.find((column) => !part.columns.includes(column));
    if (lacking !== undefined) {
      throw new InputError(`${part.name} lacks the column ${quoted(lacking)}, which another part has`);
    }
  }
  return {
    columns,
    text: firstText,
    hasArrays: parts.some((part) => part.hasArrays),
    warnings: () =>
      parts.flatMap(({ name, warnings }) => (warnings?.() ?? []).map((text) => `${name}: ${text}`)),
    batches: (shortcutFor) => readParts(parts, columns, options.marksUnstated ? UNSTATED : null, shortcutFor),
  };
}
