/**
 * Filters as SQL over the tag table. Whatever a user wrote is a bound parameter, and columns are named by number.
 * Every expression is true or false, never NULL, so that NOT means what it does in the matcher.
 */
import { DOUBLE, type DuckDBType, VARCHAR } from '@duckdb/node-api';
import type { Condition, Expression } from '../../shared/filter/filter.ts';
import { disjointRanges, type Range } from '../../shared/filter/lookup/condense.ts';
import type { Test } from '../../shared/filter/value-test.ts';
import { joinedRegexes, MAX_ALTERNATIVE_LENGTH, regexOfPieces } from '../../shared/regex-alternatives.ts';

export class Parameters {
  readonly values: (string | number)[] = [];
  readonly types: DuckDBType[] = [];
  readonly #places = new Map<string | number, string>();

  /** One value is one parameter, so that DuckDB finds what a batch of filters has in common. */
  bind(value: string | number): string {
    let place = this.#places.get(value);
    if (place === undefined) {
      this.types.push(typeof value === 'number' ? DOUBLE : VARCHAR);
      place = `$${this.values.push(value)}`;
      this.#places.set(value, place);
    }
    return place;
  }
}

/** A balanced tree, since DuckDB limits an expression's depth. */
export function joined(operator: 'AND' | 'OR', parts: readonly string[]): string {
  if (parts.length <= 1) return parts[0] ?? (operator === 'AND' ? 'true' : 'false');
  const half = parts.length >>> 1;
  return `(${joined(operator, parts.slice(0, half))} ${operator} ${joined(operator, parts.slice(half))})`;
}

/** Where one value is: a number's column, or the columns of a text's three views. */
export type Operand = { number: string } | { exact: string; caseless: string; address: string };

const TEXT_FUNCTIONS = { prefix: 'starts_with', suffix: 'ends_with' };

const literalRegex = (text: string): string =>
  text.replace(/[^a-z0-9]/giu, (character) => `\\x{${character.codePointAt(0)?.toString(16)}}`);

/** Up to this many tests of one value are run one by one. */
const FEW_TESTS = 8;

/** A test of text as the pieces of a wildcard, if it is short enough to share a regular expression with others. */
function piecesOf(test: Test): readonly string[] | undefined {
  if (test.kind === 'wildcard') return test.wildcard.pieces;
  if (test.kind !== 'text' || test.text.length > MAX_ALTERNATIVE_LENGTH) return undefined;
  return { whole: [test.text], prefix: [test.text, ''], suffix: ['', test.text] }[test.part];
}

/** Whether one value, which is not NULL, passes any of the tests. */
export function valueSql(tests: readonly Test[], operand: Operand, parameters: Parameters): string {
  const sqlOf = (test: Test): string => {
    switch (test.kind) {
      case 'equals': {
        const [column, type] = 'number' in operand ? [operand.number, 'number'] : [operand.exact, 'string'];
        const values = [...test.values].filter((value): value is string | number => typeof value === type);
        if (values.length === 0) return 'false';
        return `(${column} IN (${values.map((value) => parameters.bind(value))}))`;
      }
      case 'range': {
        if (!('number' in operand)) return 'false';
        const bounds = [
          ...(test.min === -Infinity ? [] : [`(${operand.number} >= ${parameters.bind(test.min)})`]),
          ...(test.max === Infinity ? [] : [`(${operand.number} <= ${parameters.bind(test.max)})`]),
        ];
        return joined('AND', bounds);
      }
      case 'text': {
        if ('number' in operand) return 'false';
        const [column, text] = [operand[test.view], parameters.bind(test.text)];
        return test.part === 'whole'
          ? `(${column} = ${text})`
          : `${TEXT_FUNCTIONS[test.part]}(${column}, ${text})`;
      }
      case 'wildcard': {
        if ('number' in operand) return 'false';
        // RE2 takes linear time, and LIKE backtracks.
        const regex = `(?s)${test.wildcard.pieces.map(literalRegex).join('.*')}`;
        return `regexp_full_match(${operand.exact}, ${parameters.bind(regex)})`;
      }
      case 'exists':
        return 'true';
      case 'anything-but':
        return `(NOT ${valueSql(test.excluded, operand, parameters)})`;
      case 'none-of':
        return 'false';
    }
  };
  if (tests.length <= FEW_TESTS) return joined('OR', tests.map(sqlOf));

  const parts = tests.filter((test) => test.kind !== 'range' && piecesOf(test) === undefined).map(sqlOf);
  if ('number' in operand) {
    const search = (ranges: Range[]): string => {
      if (ranges.length <= FEW_TESTS) return joined('OR', ranges.map(sqlOf));
      const half = ranges.length >>> 1;
      const isBelow = `${operand.number} < ${parameters.bind(ranges[half].min)}`;
      return `(CASE WHEN ${isBelow} THEN ${search(ranges.slice(0, half))} ELSE ${search(ranges.slice(half))} END)`;
    };
    return joined('OR', [...parts, search(disjointRanges(tests))]);
  }
  for (const view of ['exact', 'caseless', 'address'] as const) {
    const inView = tests
      .filter((test) => (test.kind === 'text' ? test.view : 'exact') === view)
      .map(piecesOf);
    for (const regex of joinedRegexes(inView.filter((pieces) => pieces !== undefined).map(regexOfPieces)))
      parts.push(`regexp_matches(${operand[view]}, ${parameters.bind(regex)}, 's')`);
  }
  return joined('OR', parts);
}

/** Gives SQL for whether some value of the condition's tag passes one of the tests. */
export type SomeValueSql = (condition: Condition, tests: readonly Test[]) => Promise<string>;

export async function expressionSql(expression: Expression, someValue: SomeValueSql): Promise<string> {
  const parts: string[] = [];
  if (expression.kind !== 'field') {
    for (const part of expression.parts) parts.push(await expressionSql(part, someValue));
    return joined(expression.kind === 'all' ? 'AND' : 'OR', parts);
  }
  const valueTests = expression.tests.filter(({ kind }) => kind !== 'none-of');
  if (valueTests.length > 0) parts.push(await someValue(expression, valueTests));
  for (const test of expression.tests) {
    if (test.kind === 'none-of') parts.push(`(NOT ${await someValue(expression, test.excluded)})`);
  }
  return joined('OR', parts);
}
