import { InputError } from '../../shared/input-error.ts';
import type { ParamsOfKind } from '../../shared/jobs/job.ts';
import { dayStartMs } from '../../shared/live-tags/cut-over.ts';
import type { WindowTag } from '../../shared/live-tags/live-tag.ts';
import type { Source } from '../../shared/model/source.ts';
import { isNoNumber, isSpreadsheetError } from '../../shared/no-value.ts';
import { compileTimeFormat } from '../../shared/sources/time-format.ts';
import type { SubjectKey } from '../../shared/subject.ts';
import { keyAt } from '../../shared/tables/key-cell.ts';
import { openTable } from '../../shared/tables/read-table.ts';
import { placeOf, quoted } from '../../shared/tables/table.ts';
import { calendarOf, DAY_MS } from '../../shared/time/calendar.ts';
import { nationalKeys } from '../audiences/national-keys.ts';

export type HistoryOptions = Omit<ParamsOfKind['live-history'], 'serial'> & {
  tag: WindowTag;
  source: Pick<Source, 'timeFormat' | 'timeZone' | 'countryCode' | 'nationalLength' | 'phoneSpelling'>;
  signal?: AbortSignal;
  onProgress?(fraction: number): void;
};

const DATE = /^(\d{4})(?:[-/](\d\d?)[-/](\d\d?)|(\d\d)(\d\d))$/;
const ISO_TIME = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d/i;

/** Days since 1970, or undefined if the text is not written as a date. */
function dayOf(text: string): number | undefined {
  const parts = DATE.exec(text);
  if (parts === null) return undefined;
  const [year, month, day] = parts.slice(1).filter(Boolean).map(Number);
  const date = new Date(Date.UTC(year, month - 1, day));
  if (date.getUTCMonth() !== month - 1 || year < 1970) throw new InputError('is not in the calendar');
  return date.getTime() / DAY_MS;
}

/** Gives a cell's local day, and the times that it covers: one instant, or all of that day. */
function spanReader({
  timeFormat,
  timeZone,
}: HistoryOptions['source']): (text: string) => [day: number, fromMs: number, toMs: number] {
  const calendar = calendarOf(timeZone);
  const [own, iso] = [timeFormat, 'iso'].map((format) => compileTimeFormat(format, timeZone));
  return (text) => {
    const day = dayOf(text);
    if (day !== undefined) return [day, dayStartMs(calendar, day), dayStartMs(calendar, day + 1)];
    const timeMs = (ISO_TIME.test(text) ? iso : own)(text);
    return [calendar.day(timeMs), timeMs, timeMs + 1];
  };
}

/** Hands over the rows that lie before the cut-over and can still be in a window. Returns warnings. */
export async function readHistory(
  path: string,
  options: HistoryOptions,
  add: (subject: SubjectKey, day: number, value: number) => void,
): Promise<string[]> {
  const { tag, source, key, time, untilMs, encoding, delimiter, decimalMark, signal, onProgress } = options;
  const value = options.value ?? (tag.kind === 'count' ? undefined : 'value');
  const requiredColumns = value === undefined ? [key, time] : [key, time, value];
  const table = await openTable(path, { requiredColumns, encoding, delimiter, decimalMark, signal });
  const [keyColumn, timeColumn] = [key, time].map((name) => table.columns.indexOf(name));
  const valueColumn = table.columns.findIndex((name) =>
    value === undefined ? /^value$/i.test(name) : name === value,
  );
  const national = nationalKeys(source);
  const spanOf = spanReader(source);
  // Late matches look back a little further than the window.
  const oldestDay = calendarOf(source.timeZone).day(untilMs) - tag.days - 1;
  let [kept, later, older] = [0, 0, 0];

  for await (const batch of table.batches()) {
    for (const [i, row] of batch.rows.entries()) {
      const refuse = (column: number, cause: string): InputError =>
        new InputError(
          `${placeOf(batch, i)}: ${quoted(table.columns[column])} (${quoted(row[column] ?? '')}) ${cause}`,
        );
      const subject = national(keyAt(table, batch, i, keyColumn));
      let [day, fromMs, toMs] = [0, 0, 0];
      try {
        [day, fromMs, toMs] = spanOf(row[timeColumn] ?? '');
      } catch (error) {
        throw error instanceof InputError ? refuse(timeColumn, error.message) : error;
      }
      if (fromMs < untilMs && toMs > untilMs) {
        throw refuse(
          timeColumn,
          'is a whole day, but the stream takes over within it: give that day by times',
        );
      }
      if (valueColumn < 0 && toMs > fromMs + 1) {
        throw refuse(timeColumn, 'is a whole day: name the column of its count with value=COLUMN');
      }
      const cell = valueColumn < 0 ? '1' : row[valueColumn];
      if (cell === null || (isNoNumber(cell) && !isSpreadsheetError(cell))) continue;
      const amount = table.numberOf(cell);
      if (amount === undefined) throw refuse(valueColumn, table.doubtAbout(cell) ?? 'is not a number');
      if (tag.kind === 'count' && !(Number.isInteger(amount) && amount >= 0))
        throw refuse(valueColumn, 'is not a count');
      if (fromMs >= untilMs) later++;
      else if (day < oldestDay) older++;
      else {
        kept++;
        add(subject, day, amount);
      }
    }
    onProgress?.(batch.progress);
  }
  if (kept === 0) {
    throw new InputError(
      `no row with a value lies in the ${tag.days} days before ${new Date(untilMs).toISOString()}`,
    );
  }
  return [
    ...table.warnings,
    ...(later > 0 ? [`rows passed over because the stream covers their time: ${later}`] : []),
    ...(older > 0 ? [`rows passed over because they are older than the window: ${older}`] : []),
  ];
}
