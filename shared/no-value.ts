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
  ...['NULL', 'null', '(null)', '(NULL)', '[NULL]', '<null>', '\\N'],
  ...['N/A', 'n/a', '#N/A', '#NULL!', '<NA>', 'NaN', 'NaT'],
  ...SPREADSHEET_ERRORS,
]);

/** As text these may be values: NA is Namibia, and a plan may be called None. */
const DOUBTFUL_MARK = /^(?:n\/?a|n\.a\.?|nan|null|none|nil|undefined|[-–—]{1,3}|[.?])$/i;

/** Whether the text stands for no value, wherever it is. */
export const isNoValue = (text: string): boolean => SURE_MARKS.has(text);

/** Whether the text stands for no value, where a number is wanted. */
export const isNoNumber = (text: string): boolean => SURE_MARKS.has(text) || DOUBTFUL_MARK.test(text);

/** A formula that failed has no value either, but someone should hear of it. */
export const isSpreadsheetError = (text: string): boolean => SPREADSHEET_ERRORS.has(text);
