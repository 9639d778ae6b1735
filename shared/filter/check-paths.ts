import { InputError } from '../input-error.ts';
import type { Json } from '../json.ts';
import { isScalar } from './document.ts';
import { passes } from './evaluate.ts';
import { alternativesOf, type Condition, conditionsOf, type Expression, type Filter } from './filter.ts';
import type { Test } from './value-test.ts';

export type FieldType = 'string' | 'number' | 'boolean' | 'json';

const TYPE_NAMES = { string: 'text', number: 'numbers', boolean: 'true or false' };

/**
 * Refuses a path for which `typeAt` has no type, and a test that its field's type can never pass.
 * `typeAt` gets dotted keys split, so a tag named "a.b" arrives as ['tags', 'a', 'b'].
 * `hintAt` gives the end of the message for an unknown path.
 */
export function checkFilter(
  filter: Filter,
  typeAt: (path: readonly string[]) => FieldType | undefined,
  hintAt: (path: readonly string[]) => string = () => '',
): void {
  for (const { path, tests, at } of filter.patterns.flatMap(conditionsOf)) {
    const type = typeAt(path);
    // One message, which tells a subscriber nothing of what exists beyond its grants.
    if (type === undefined) throw new InputError(`This field is unknown or not granted${hintAt(path)}`, at);
    if (type !== 'json') for (const test of tests) checkTest(test, type);
  }
}

function checkTest(test: Test, type: keyof typeof TYPE_NAMES): void {
  const never = (what: string): InputError =>
    new InputError(`This field holds ${TYPE_NAMES[type]}, so ${what} can never match it`, test.at);
  switch (test.kind) {
    case 'equals':
      for (const value of test.values) {
        if (value !== null && typeof value !== type) throw never(JSON.stringify(value));
      }
      return;
    case 'range':
      if (type !== 'number') throw never('a numeric test');
      return;
    case 'text':
    case 'wildcard':
      if (type !== 'string') throw never('a test of text');
      return;
    case 'anything-but':
    case 'none-of':
      // An exclusion of the wrong type would let through exactly those whom it was meant to keep out.
      for (const excluded of test.excluded) checkTest(excluded, type);
  }
}

/** The filter that remains when the top-level field `name` is known to be `value`. It no longer reads it. */
export function bindField(filter: Filter, name: string, value: Json): Filter {
  const known = { [name]: value };
  const keys = name.split('.');
  const isBound = ({ path }: Condition): boolean => keys.every((key, i) => path[i] === key);

  // An empty `all` is true, and an empty `any` is false.
  const substitute = (expression: Expression): Expression => {
    if (expression.kind !== 'field')
      return { kind: expression.kind, parts: expression.parts.map(substitute) };
    if (!isBound(expression)) return expression;
    return { kind: passes({ patterns: [expression] }, known) ? 'all' : 'any', parts: [] };
  };
  // Conditions on an array of objects stand or fall together, so they are judged an alternative at a time.
  const expand = (pattern: Expression): Expression => ({
    kind: 'any',
    parts: alternativesOf(pattern)
      .filter((all) => passes({ patterns: [{ kind: 'all', parts: all.filter(isBound) }] }, known))
      .map((all) => ({ kind: 'all', parts: all.filter((condition) => !isBound(condition)) })),
  });
  const bind = isScalar(value) ? substitute : expand;
  return {
    patterns: filter.patterns.map((pattern) =>
      conditionsOf(pattern).some(isBound) ? bind(pattern) : pattern,
    ),
  };
}

/** False only if no document can pass in which `value` is all that the field at `path` holds. */
export function mayPassWith(filter: Filter, path: readonly string[], value: Json): boolean {
  const name = path.join('.');
  const known = { [name]: value };
  const mayHold = (expression: Expression): boolean => {
    if (expression.kind === 'field') {
      return expression.path.join('.') !== name || passes({ patterns: [expression] }, known);
    }
    return expression.kind === 'all' ? expression.parts.every(mayHold) : expression.parts.some(mayHold);
  };
  return filter.patterns.every(mayHold);
}
