import { isIPv4 } from 'node:net';
import { InputError } from '../input-error.ts';
import { flawOfId, REFORMATTED_AS_NUMBER } from '../sources/id-text.ts';
import { MAX_SUBJECT_LENGTH, type SubjectKey, toSubjectKey } from '../subject.ts';
import { placeOf, quoted, type RowBatch, type Table, UNSTATED } from './table.ts';

const POINT_GROUPED = /^[1-9]\d{0,2}(?:\.\d{3})+$/;
/** What is left of a JSON value that is neither text nor a number. */
const NOT_SCALAR = /^(?:\[.*\]|\{".*\}|true|false)$/s;

/** Reads a subject or a cell id. One that a spreadsheet has rewritten would never equal an event's. */
export function keyAt(table: Table, batch: RowBatch, index: number, column: number): SubjectKey {
  const cell = batch.rows[index][column];
  const key = cell === null || cell === UNSTATED ? '' : toSubjectKey(cell);
  if (typeof key === 'number') return key;

  const refuse = (cause: string): InputError =>
    new InputError(`${placeOf(batch, index)}: ${quoted(table.columns[column])} ${cause}`);
  if (key === '') throw refuse('is empty');
  if (key.length > MAX_SUBJECT_LENGTH) throw refuse(`is longer than ${MAX_SUBJECT_LENGTH} characters`);
  // Where a point is the table's decimal mark, an id such as 22.547 is taken as it is.
  const isGrouped = POINT_GROUPED.test(key) && !isIPv4(key) && table.numberOf('1.000') !== 1;
  const isNotScalar = table.hasArrays && NOT_SCALAR.test(key);
  const flaw = isGrouped
    ? REFORMATTED_AS_NUMBER
    : isNotScalar
      ? 'is neither text nor a number'
      : flawOfId(key);
  if (flaw !== undefined) throw refuse(`is ${quoted(key)}, which ${flaw}`);
  return key;
}
