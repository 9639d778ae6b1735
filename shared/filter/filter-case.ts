import { InputError } from '../input-error.ts';
import { isJsonObject } from '../json.ts';
import { passes } from './evaluate.ts';
import { parseFilter } from './filter.ts';

export type FilterVerdict =
  { readonly answer: 'match' | 'no-match' } | { readonly answer: 'invalid'; readonly reason: string };

/** Judges one `{"filter": …, "document": …}`. Other keys, such as a name for the case, are ignored. */
export function testFilter(testCase: unknown): FilterVerdict {
  if (!isJsonObject(testCase) || testCase.filter === undefined || !isJsonObject(testCase.document)) {
    return { answer: 'invalid', reason: 'Expected {"filter": PATTERN, "document": OBJECT}' };
  }
  try {
    return { answer: passes(parseFilter(testCase.filter), testCase.document) ? 'match' : 'no-match' };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const place = error.path.length > 0 ? ` (at ${JSON.stringify(error.path)})` : '';
    return { answer: 'invalid', reason: error.message + place };
  }
}

/** The same for a line of JSON. The answer is always one line. */
export function testFilterLine(line: string): string {
  let testCase: unknown;
  try {
    testCase = JSON.parse(line);
  } catch (error) {
    return `invalid: The line is not JSON (${(error as Error).message.replace(/\s/g, ' ')})`;
  }
  const verdict = testFilter(testCase);
  return verdict.answer === 'invalid' ? `invalid: ${verdict.reason}` : verdict.answer;
}
