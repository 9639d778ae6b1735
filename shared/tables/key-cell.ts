import { InputError } from '../input-error.ts';
import { MAX_SUBJECT_LENGTH, type SubjectKey, toSubjectKey } from '../subject.ts';
import { placeOf, quoted, type RowBatch, type Table, UNSTATED } from './table.ts';

/** 1.39E+10, 13900000001.0 and 13,900,000,001. */
const REFORMATTED = /^\d(?:[.,]\d+)?e\+\d+$|^\d+[.,]0+$|^[1-9]\d{0,2}(?:[,\u00a0\u202f]\d{3})+$/i;
/** What a spreadsheet shows in place of a value, or wraps around one, and full-width digits. */
const NOT_AN_ID = /^[^\p{L}\p{N}]+$|^#(?:N\/A|[A-Z/0]+[!?])$|^=".*"$|^'\d+$|^[\d+＋]*[０-９][\d０-９]*$/u;
const POINT_GROUPED = /^[1-9]\d{0,2}(?:\.\d{3})+$/;

/** Reads a subject or a cell id. One that a spreadsheet has rewritten would never equal an event's. */
export function keyAt(table: Table, batch: RowBatch, index: number, column: number): SubjectKey {
  const cell = batch.rows[index][column];
  const key = cell === null || cell === UNSTATED ? '' : toSubjectKey(cell);
  if (typeof key === 'number') return key;

  const refuse = (cause: string): InputError =>
    new InputError(`${placeOf(batch, index)}: ${quoted(table.columns[column])} ${cause}`);
  if (key === '') throw refuse('is empty');
  if (key.length > MAX_SUBJECT_LENGTH) throw refuse(`is longer than ${MAX_SUBJECT_LENGTH} characters`);
  if (NOT_AN_ID.test(key)) throw refuse(`is ${quoted(key)}, which is not an id as events write it`);
  // An IP address looks grouped by points too, so those count only where the table groups its numbers so.
  if (
    REFORMATTED.test(key) ||
    (POINT_GROUPED.test(key) && table.decimalOf(key) === key.replaceAll('.', ''))
  ) {
    throw refuse(`is ${quoted(key)}, an id that was reformatted as a number: export that column as text`);
  }
  return key;
}
