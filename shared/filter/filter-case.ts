import { InputError } from '../input-error.ts';
import { isJsonObject } from '../json.ts';
import { parseJsonText } from '../json-text.ts';
import { checkJsonNumber } from '../model/written-ids.ts';
import { passes } from './evaluate.ts';
import { parseFilter } from './filter.ts';

export type FilterVerdict =
  { readonly answer: 'match' | 'no-match' } | { readonly answer: 'invalid'; readonly reason: string };

function reasonOf({ message, path }: InputError): string {
  return path.length > 0 ? `${message} (at ${JSON.stringify(path)})` : message;
}

/** Judges one `{"filter": …, "document": …}`. Other keys, such as a name for the case, are ignored. */
export function testFilter(testCase: unknown): FilterVerdict {
  if (!isJsonObject(testCase) || testCase.filter === undefined || !isJsonObject(testCase.document)) {
    return { answer: 'invalid', reason: 'Expected {"filter": PATTERN, "document": OBJECT}' };
  }
  try {
    return { answer: passes(parseFilter(testCase.filter), testCase.document) ? 'match' : 'no-match' };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { answer: 'invalid', reason: reasonOf(error) };
  }
}

/** The same for a line of JSON. The answer is always one line. */
export function testFilterLine(line: string): string {
  let testCase: unknown;
  try {
    testCase = parseJsonText(line, checkJsonNumber);
  } catch (error) {
    if (error instanceof InputError) return `invalid: ${reasonOf(error)}`;
    return `invalid: The line is not JSON (${(error as Error).message.replace(/\s/g, ' ')})`;
  }
  const verdict = testFilter(testCase);
  return verdict.answer === 'invalid' ? `invalid: ${verdict.reason}` : verdict.answer;
}
