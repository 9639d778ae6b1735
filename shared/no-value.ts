/** What programs and people write where there is no value. Each function takes trimmed text. */

const SPREADSHEET_ERRORS = new Set([
  '#DIV/0!',
  '#VALUE!',
  '#REF!',
  '#NAME?',
  '#NUM!',
  '#SPILL!',
  '#CALC!',
  '#ERROR!',
]);

/** Case matters: Null is a surname, and Nan a province. */
const SURE_MARKS = new Set([
  ...['NULL', 'null', '(null)', '(NULL)', '[NULL]', '<null>', '<nil>', '\\N'],
  ...['N/A', 'n/a', '#N/A', '#NV', '#NULL!', '<NA>', 'NaN', 'NaT'],
  ...SPREADSHEET_ERRORS,
]);

/** As text these may be values: NA is Namibia, and a plan may be called None. */
const DOUBTFUL_MARK = /^(?:n\/?a|n\.a\.?|nan|null|none|nil|undefined|[-–—]{1,3}|[.?])$/i;

const MAX_MARK_LENGTH = 'undefined'.length;
const ZERO = 48;

/** Whether the text stands for no value, wherever it is. */
export const isNoValue = (text: string): boolean => SURE_MARKS.has(text);

/** Whether the text stands for no value, where a number is wanted. */
export function isNoNumber(text: string): boolean {
  // No mark is long or ends in a digit, which spares most values the search.
  const last = text.charCodeAt(text.length - 1);
  if (text.length > MAX_MARK_LENGTH || (last >= ZERO && last <= ZERO + 9)) return false;
  return SURE_MARKS.has(text) || DOUBTFUL_MARK.test(text);
}

/** A formula that failed has no value either, but someone should hear of it. */
export const isSpreadsheetError = (text: string): boolean => SPREADSHEET_ERRORS.has(text);
