import { InputError } from '../input-error.ts';
import { plainNumber } from './cell-format.ts';
import {
  checkRowsAbove,
  findHeader,
  HEADER_SEARCH_ROWS,
  type Header,
  headerCandidates,
  MAX_COLUMNS,
  missingColumnsError,
  namesIn,
  rowsBelow,
} from './header.ts';
import { columnOf, fillMerges, readMerges } from './merged-cells.ts';
import { type Cell, type Part, quoted, type RowBatch, toCell } from './table.ts';
import { isTrue, readWorkbook, TextGatherer, type Workbook } from './workbook.ts';
import { XmlArchive } from './xml-archive.ts';

type Attributes = Record<string, string | undefined>;

/** There are under two million such texts, which bounds a set of them. */
const MAY_BE_THOUSANDS = /^-?[1-9]\d{0,2}\.\d{3}$/;

function cellText(workbook: Workbook, { t: type = 'n', s: style }: Attributes, stored: string): string {
  if (stored === '') return '';
  if (type === 'b') return isTrue(stored) ? 'TRUE' : 'FALSE';
  if (type === 'n') return (workbook.numberStyles[Number(style ?? 0)] ?? plainNumber)(Number(stored));
  const text = type === 's' ? workbook.sharedStrings[Number(stored)] : stored;
  if (text === undefined) throw new Error(`it lacks shared string ${stored}`);
  return text;
}

async function* readSheet(
  path: string,
  workbook: Workbook,
  document: string,
  onHiddenRow?: (line: number) => void,
  textNumbers?: Set<string>,
): AsyncIterable<RowBatch> {
  const gatherer = new TextGatherer();
  const rows: Cell[][] = [];
  const lines: number[] = [];
  let row: Cell[] = [];
  let line = 0;
  let column = -1;
  let cell: Attributes = {};
  let hasFormula = false;
  let hasResult = false;
  let isHidden = false;

  function closeCell(): void {
    const stored = gatherer.take();
    // A formula may come to empty text. Some libraries save 0 as the result of every formula.
    const isUnsaved =
      stored === '' ? !(hasResult && cell.t === 'str') : stored === '0' && workbook.asksToBeCalculated;
    if (hasFormula && isUnsaved) {
      throw new InputError(`row ${line} has a formula with no saved result: open the workbook, and save it`);
    }
    const value = toCell(cellText(workbook, cell, stored));
    if (value === null) return;
    if ((cell.t ?? 'n') !== 'n' && MAY_BE_THOUSANDS.test(value)) textNumbers?.add(value);
    if (column >= MAX_COLUMNS) throw new InputError(`row ${line} has more than ${MAX_COLUMNS} columns`);
    while (row.length < column) row.push(null);
    row[column] = value;
  }

  const archive = await XmlArchive.open(path);
  try {
    const scan = archive.scan(document, {
      open(name, attributes) {
        gatherer.open(name);
        if (name === 'row') {
          row = [];
          line = Number(attributes.r ?? line + 1);
          column = -1;
          isHidden = isTrue(attributes.hidden);
        } else if (name === 'c') {
          cell = attributes;
          column = attributes.r === undefined ? column + 1 : columnOf(attributes.r);
          hasFormula = hasResult = false;
        } else if (name === 'f') hasFormula = true;
        else if (name === 'v') hasResult = true;
      },
      text: (text) => gatherer.text(text),
      close(name) {
        gatherer.close(name);
        if (name === 'c') closeCell();
        if (name === 'row' && row.length > 0) {
          rows.push(row);
          lines.push(line);
          if (isHidden) onHiddenRow?.(line);
        }
      },
    });
    for await (const progress of scan) {
      yield { rows: rows.splice(0), lines: lines.splice(0), unit: 'row', progress };
    }
  } finally {
    archive.close();
  }
}

async function topOfSheet(batches: AsyncIterable<RowBatch>, required: string[]): Promise<Header[]> {
  const top: Pick<RowBatch, 'rows' | 'lines'> = { rows: [], lines: [] };
  for await (const { rows, lines } of batches) {
    top.rows.push(...rows);
    top.lines.push(...lines);
    if (top.rows.length >= HEADER_SEARCH_ROWS) break;
  }
  return headerCandidates(top, required);
}

/** Reads the one sheet that has the required columns. */
export async function openXlsx(path: string, required: string[]): Promise<Part> {
  const workbook = await XmlArchive.lend(path, readWorkbook);
  const seen: Cell[][] = [];
  const tables: { name: string; document: string; header: Header; candidates: Header[] }[] = [];
  for (const sheet of workbook.sheets) {
    const candidates = await topOfSheet(readSheet(path, workbook, sheet.document), required);
    const header = findHeader(candidates, required);
    if (header) tables.push({ ...sheet, header, candidates });
    seen.push(...candidates.map(({ cells }) => cells));
  }
  if (tables.length === 0) throw missingColumnsError(seen, required);
  if (tables.length > 1) {
    const names = tables.map(({ name }) => quoted(name)).join(' and ');
    throw new InputError(
      `the sheets ${names} could each be the table: keep one, and hide or delete the rest`,
    );
  }
  const [{ document, header, candidates }] = tables;
  const warnings = checkRowsAbove(header, candidates, required, 'row');
  const merges = await XmlArchive.lend(path, (archive) => readMerges(archive, document));
  const textNumbers = new Set<string>();
  let firstHidden: number | undefined;
  const onHiddenRow = (line: number): void => {
    if (line > header.line) firstHidden ??= line;
  };
  return {
    columns: namesIn(header.cells),
    headerRow: header,
    textNumbers,
    warnings: () =>
      firstHidden === undefined
        ? warnings
        : [
            ...warnings,
            `hidden or filtered rows, such as row ${firstHidden}, were read too: delete those that do not count`,
          ],
    batches() {
      const sheet = readSheet(path, workbook, document, onHiddenRow, textNumbers);
      return rowsBelow(
        header,
        merges.length > 0 ? fillMerges(sheet, merges, header, required) : sheet,
        'allowed',
        required,
      );
    },
  };
}
