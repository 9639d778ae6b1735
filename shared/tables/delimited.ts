import { InputError } from '../input-error.ts';
import {
  checkRowsAbove,
  findHeader,
  headerCandidates,
  MissingColumnsError,
  missingColumnsError,
  namesIn,
  rowsBelow,
} from './header.ts';
import { RowSplitter } from './row-splitter.ts';
import { NOT_TAKEN, type Part, type RowBatch, type RowShortcut, type TableOptions } from './table.ts';
import { MAX_ROW_LENGTH, readHead, readText, type TextFile } from './text-file.ts';

/** The last is Hive's own. */
const DELIMITERS = [',', '\t', ';', '|', '\u0001'];

async function* splitFile(
  file: TextFile,
  delimiter: string,
  bareNull: string | undefined,
  shortcut?: RowShortcut,
): AsyncIterable<RowBatch> {
  const splitter = new RowSplitter(delimiter, shortcut, bareNull);
  for await (const { text, isLast, progress } of readText(file)) {
    splitter.push(text, isLast);
    yield { ...splitter.take(), unit: 'line', progress };
  }
}

export async function openDelimited(file: TextFile, options: TableOptions): Promise<Part> {
  const { requiredColumns, delimiter: given } = options;
  if (given !== undefined && !/^[^"\r\n]$/.test(given)) {
    throw new InputError('the delimiter must be one character, and not a quote or a line end');
  }
  const head = await readHead(file, MAX_ROW_LENGTH + 1);
  const readings = (given === undefined ? DELIMITERS : [given]).map((delimiter) => {
    const splitter = new RowSplitter(delimiter);
    let mistake: unknown;
    try {
      splitter.push(head.text, head.isLast);
    } catch (error) {
      // Expected of a wrong delimiter. With the right one, reading the rows meets it again.
      mistake = error;
    }
    const sample = splitter.take();
    return { delimiter, mistake, sample, candidates: headerCandidates(sample, requiredColumns) };
  });

  const candidates = readings.flatMap((reading) => reading.candidates);
  const header = findHeader(candidates, requiredColumns);
  const reading = header && readings.find((each) => each.candidates.includes(header));
  if (!header || !reading) {
    if (candidates.length === 0 && readings[0].mistake) throw readings[0].mistake;
    if (head.text.includes('\0')) {
      throw new MissingColumnsError(
        `the file is not ${file.encoding} text: name its encoding, as with encoding=utf-16le`,
      );
    }
    throw missingColumnsError(
      candidates.map(({ cells }) => cells),
      requiredColumns,
    );
  }
  const warnings = checkRowsAbove(header, reading.candidates, requiredColumns, 'line');
  const { delimiter, sample } = reading;
  // R quotes the text "NA", as for Namibia, to tell it from a missing value.
  const bareNull = head.text.includes('"NA"') ? 'NA' : undefined;
  return {
    columns: namesIn(header.cells),
    headerRow: header,
    warnings: () => warnings,
    text: { delimiter, sample: sample.rows.filter((_, i) => sample.lines[i] > header.line) },
    batches(shortcutFor) {
      const take =
        header.cells.includes(null) || bareNull ? undefined : shortcutFor?.({ delimiter, unit: 'line' });
      const belowHeader: RowShortcut | undefined =
        take && ((text, start, line) => (line > header.line ? take(text, start, line) : NOT_TAKEN));
      return rowsBelow(header, splitFile(file, delimiter, bareNull, belowHeader), 'refused', requiredColumns);
    },
  };
}
