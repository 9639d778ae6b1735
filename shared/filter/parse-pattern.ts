import { composed } from '../composed-text.ts';
import { InputError, type InputPath } from '../input-error.ts';
import { isJsonObject } from '../json.ts';
import { routeTo } from './document.ts';
import { alternativesOf, type Expression, type Filter } from './filter.ts';
import { alsoTrimmed, isOperator, parseTests } from './parse-tests.ts';

const FILTER_LIMITS = {
  /** Levels of objects and lists. */
  depth: 32,
  /** Keys in one field's path, with dotted keys split. */
  pathKeys: 16,
  pathCharacters: 1024,
  fields: 1000,
  /** Values, lists and objects. */
  values: 20_000,
  characters: 500_000,
  /** Ways to choose a branch of each `$or`. */
  combinations: 1000,
  /** The fields of all those combinations, added up. */
  combinedFields: 20_000,
} as const;

/** A pattern of more values than this is parsed once, however many checks and rules read it. */
const FEW_VALUES = 100;
const largeFilters = new WeakMap<object, Filter>();

/**
 * Reads an Amazon EventBridge event pattern, which must not change afterwards.
 * An InputError has the path of the mistake within it.
 */
export function parseFilter(pattern: unknown): Filter {
  const known = largeFilters.get(pattern as object);
  if (known) return known;
  const size = { values: 0, characters: 0 };
  checkSize(pattern, [], size);
  const expression = parseObject(pattern, [], [], { fields: 0 });
  if (combinationsOf(expression) > FILTER_LIMITS.combinations) {
    throw pastLimit(FILTER_LIMITS.combinations, 'combinations of "$or" branches', []);
  }
  const combinedFields = alternativesOf(expression).reduce((sum, conditions) => sum + conditions.length, 0);
  if (combinedFields > FILTER_LIMITS.combinedFields) {
    throw pastLimit(FILTER_LIMITS.combinedFields, 'fields over all combinations of "$or" branches', []);
  }
  const filter = { patterns: [expression] };
  if (size.values > FEW_VALUES) largeFilters.set(pattern as object, filter);
  return filter;
}

function parseObject(object: unknown, path: string[], at: InputPath, seen: { fields: number }): Expression {
  if (!isJsonObject(object)) throw new InputError('A pattern must be an object', at);
  const parts = Object.entries(object).map(([key, value]): Expression => {
    const keyAt = [...at, key];
    if (key === '$or' && isBranchList(value)) {
      checkBranches(value, keyAt);
      return { kind: 'any', parts: value.map((branch, i) => parseObject(branch, path, [...keyAt, i], seen)) };
    }

    const keyPath = extendPath(path, key, keyAt);
    if (isJsonObject(value)) return parseObject(value, keyPath, keyAt, seen);
    if (!Array.isArray(value)) {
      throw new InputError('Expected a list of values, such as ["a"], or an object of fields', keyAt);
    }
    if (++seen.fields > FILTER_LIMITS.fields) throw pastLimit(FILTER_LIMITS.fields, 'fields', keyAt);
    const tests = parseTests(value, keyAt);
    // Loading a tag composes its name, which is looked up by this path, and trims its values.
    const isTag = keyPath[0] === 'tags' && keyPath.length > 1;
    return {
      kind: 'field',
      path: isTag ? keyPath.map(composed) : keyPath,
      route: routeTo(keyPath),
      tests: isTag ? alsoTrimmed(tests) : tests,
      at: keyAt,
    };
  });
  if (parts.length === 0) throw new InputError('An object in a pattern cannot be empty', at);
  return parts.length === 1 ? parts[0] : { kind: 'all', parts };
}

/** As in EventBridge, a `$or` that holds only values and operators is a field of that name. */
function isBranchList(value: unknown): value is unknown[] {
  return (
    Array.isArray(value) && value.some((entry) => isJsonObject(entry) && !Object.keys(entry).some(isOperator))
  );
}

function checkBranches(branches: readonly unknown[], at: InputPath): void {
  if (branches.length < 2) throw new InputError('"$or" takes a list of two or more patterns', at);
  for (const [i, branch] of branches.entries()) {
    const operator = isJsonObject(branch) && Object.keys(branch).find(isOperator);
    if (operator) {
      throw new InputError(`A branch of "$or" cannot begin with the operator "${operator}"`, [
        ...at,
        i,
        operator,
      ]);
    }
  }
}

function extendPath(path: readonly string[], key: string, at: InputPath): string[] {
  const { pathKeys, pathCharacters } = FILTER_LIMITS;
  const extended = [...path, ...key.split('.', pathKeys + 1)];
  if (extended.length > pathKeys) throw pastLimit(pathKeys, 'keys in a path', at);
  if (extended.join('.').length > pathCharacters) throw pastLimit(pathCharacters, 'characters in a path', at);
  return extended;
}

function combinationsOf(expression: Expression): number {
  if (expression.kind === 'field') return 1;
  const counts = expression.parts.map(combinationsOf);
  return counts.reduce((a, b) => (expression.kind === 'any' ? a + b : a * b));
}

/** Runs first and stops at the first excess, so that the parser only ever meets small, finite input. */
function checkSize(value: unknown, at: InputPath, seen: { values: number; characters: number }): void {
  const { depth, values, characters } = FILTER_LIMITS;
  if (typeof value === 'string') seen.characters += value.length;
  if (++seen.values > values) throw pastLimit(values, 'values', []);
  if (seen.characters > characters) throw pastLimit(characters, 'characters', []);
  if (typeof value === 'number' && !Number.isFinite(value))
    throw new InputError('The number is too large', at);
  if (typeof value !== 'object' || value === null) return;

  if (at.length >= depth) throw pastLimit(depth, 'levels of nesting', at);
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    if (typeof key === 'string') seen.characters += key.length;
    checkSize(Reflect.get(value, key), [...at, key], seen);
  }
}

function pastLimit(limit: number, what: string, at: InputPath): InputError {
  return new InputError(`A filter can have at most ${limit} ${what}`, at);
}
