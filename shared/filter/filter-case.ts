import { InputError } from '../input-error.ts';
import { isJsonObject, type JsonObject } from '../json.ts';
import { parseJsonText } from '../json-text.ts';
import { checkJsonNumber } from '../model/written-ids.ts';
import { passes } from './evaluate.ts';
import { parseFilter } from './parse-pattern.ts';

export type FilterVerdict =
  { readonly answer: 'match' | 'no-match' } | { readonly answer: 'invalid'; readonly reason: string };

function reasonOf({ message, path }: InputError): string {
  return path.length > 0 ? `${message} (at ${JSON.stringify(path)})` : message;
}

const NOT_A_CASE = 'Expected {"filter": PATTERN, "document": OBJECT}';

/** Other keys, such as a name for the case, are ignored. */
function isCase(value: unknown): value is { filter: unknown; document: JsonObject } {
  return isJsonObject(value) && value.filter !== undefined && isJsonObject(value.document);
}

/** Judges one `{"filter": …, "document": …}`. */
export function testFilter(testCase: unknown): FilterVerdict {
  if (!isCase(testCase)) return { answer: 'invalid', reason: NOT_A_CASE };
  try {
    return { answer: passes(parseFilter(testCase.filter), testCase.document) ? 'match' : 'no-match' };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { answer: 'invalid', reason: reasonOf(error) };
  }
}

/**
 * The same for a line of JSON. The answer is always one line.
 * `onUnreadable` is called if the line holds no case. One with an invalid filter is a case, with that answer.
 */
export function testFilterLine(line: string, onUnreadable: () => void = () => {}): string {
  let testCase: unknown;
  try {
    testCase = parseJsonText(line, checkJsonNumber);
    if (!isCase(testCase)) throw new InputError(NOT_A_CASE);
  } catch (error) {
    onUnreadable();
    if (error instanceof InputError) return `invalid: ${reasonOf(error)}`;
    return `invalid: The line is not JSON (${(error as Error).message.replace(/\s/g, ' ')})`;
  }
  const verdict = testFilter(testCase);
  return verdict.answer === 'invalid' ? `invalid: ${verdict.reason}` : verdict.answer;
}
