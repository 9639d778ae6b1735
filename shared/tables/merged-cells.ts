/** A spreadsheet shows a merged cell across all its rows and columns, but stores its value only in the first. */
import { InputError } from '../input-error.ts';
import { type Header, isAmong, MAX_COLUMNS } from './header.ts';
import { type Cell, quoted, type RowBatch } from './table.ts';
import type { XmlArchive } from './xml-archive.ts';

const MAX_MERGES = 1_000_000;
const MERGE_TAG = /<(?:\w+:)?mergeCell\s+ref\s*=\s*["'](([A-Z]+)(\d+):([A-Z]+)(\d+))["']/g;
const MAX_TAG_LENGTH = 200;

/** Rows count from 1 and columns from 0, and both include their last. */
export interface Merge {
  /** Such as `B2:B3`. */
  name: string;
  top: number;
  bottom: number;
  left: number;
  right: number;
}

/** "C7" → 2. */
export function columnOf(reference: string): number {
  let column = 0;
  for (let i = 0; reference[i] >= 'A'; i++) column = column * 26 + reference.charCodeAt(i) - 64;
  return column - 1;
}

/**
 * In order of their first rows. A sheet lists them after its rows, so this takes a pass of its own. It searches the
 * text, as parsing it twice would double the time of a load.
 */
export async function readMerges(archive: XmlArchive, document: string): Promise<Merge[]> {
  const merges: Merge[] = [];
  let rest = '';
  for await (const piece of archive.pieces(document)) {
    const text = rest + piece.text;
    let end = 0;
    for (const found of text.includes('mergeCell') ? text.matchAll(MERGE_TAG) : []) {
      const [tag, name, left, top, right, bottom] = found;
      merges.push({
        name,
        top: Number(top),
        bottom: Number(bottom),
        left: columnOf(left),
        right: columnOf(right),
      });
      end = found.index + tag.length;
    }
    if (merges.length > MAX_MERGES) {
      throw new InputError(`the sheet has over ${MAX_MERGES} merged cells: unmerge them`);
    }
    rest = text.slice(Math.max(end, text.length - MAX_TAG_LENGTH));
  }
  return merges.sort((a, b) => a.top - b.top);
}

/** Gives each row below the header the values of the merged cells that it lies in. */
export async function* fillMerges(
  batches: AsyncIterable<RowBatch>,
  merges: Merge[],
  header: Header,
  required: string[],
): AsyncIterable<RowBatch> {
  const ahead = merges.filter(({ top }) => top > header.line).reverse();
  let open: { bottom: number; columns: number[]; value: Cell }[] = [];

  function begin({ name, bottom, left, right }: Merge, value: Cell): void {
    const columns = header.cells.flatMap((cell, at) =>
      cell !== null && at >= left && at <= right ? at : [],
    );
    const needed = columns.map((at) => header.cells[at] ?? '').find((cell) => isAmong(cell, required));
    // Such a cell is a heading or a note, and would pass for a key.
    if (value !== null && columns.length > 1 && needed !== undefined) {
      throw new InputError(
        `the merged cell ${name} spans ${quoted(needed)} and another column: unmerge it, or delete its row`,
      );
    }
    if (open.push({ bottom, columns, value }) > MAX_COLUMNS) throw new InputError('its merged cells overlap');
  }

  for await (const batch of batches) {
    batch.rows.forEach((row, index) => {
      const line = batch.lines[index];
      open = open.filter(({ bottom }) => bottom >= line);
      for (let merge = ahead.at(-1); merge && merge.top <= line; merge = ahead.at(-1)) {
        ahead.pop();
        if (merge.bottom >= line) begin(merge, merge.top === line ? (row[merge.left] ?? null) : null);
      }
      for (const { columns, value } of open) {
        for (const column of columns) {
          while (row.length < column) row.push(null);
          row[column] = value;
        }
      }
    });
    yield batch;
  }
}
