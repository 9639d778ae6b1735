import type { InputPath } from '../input-error.ts';
import type { Route } from './document.ts';
import type { Test } from './value-test.ts';

/** One field and its list. It holds when any of the tests does. */
export interface Condition {
  readonly kind: 'field';
  /** The field's path, with dotted keys split. */
  readonly path: readonly string[];
  readonly route: Route;
  readonly tests: readonly Test[];
  /** Where the user wrote it. */
  readonly at: InputPath;
}

export type Expression = Condition | { readonly kind: 'all' | 'any'; readonly parts: readonly Expression[] };

/**
 * Patterns that must all pass. They are kept apart because the fields of one pattern must be found in the
 * same element of an array of objects, while each pattern may choose its own element.
 */
export interface Filter {
  readonly patterns: readonly Expression[];
}

export function allOf(filters: readonly Filter[]): Filter {
  return { patterns: filters.flatMap((filter) => filter.patterns) };
}

/** Every path that the filter reads, once each, with dotted keys split. */
export function fieldPaths(filter: Filter): string[][] {
  const conditions = filter.patterns.flatMap(conditionsOf);
  return [...new Map(conditions.map(({ path }) => [path.join('.'), [...path]])).values()];
}

export function conditionsOf(expression: Expression): Condition[] {
  return expression.kind === 'field' ? [expression] : expression.parts.flatMap(conditionsOf);
}

/** The expression as alternatives, each a list of conditions that must all hold. Parsing bounds their number. */
export function alternativesOf(expression: Expression): Condition[][] {
  if (expression.kind === 'field') return [[expression]];
  if (expression.kind === 'any') return expression.parts.flatMap(alternativesOf);
  let alternatives: Condition[][] = [[]];
  for (const endings of expression.parts.map(alternativesOf)) {
    if (endings.length === 1) for (const start of alternatives) start.push(...endings[0]);
    else alternatives = alternatives.flatMap((start) => endings.map((ending) => [...start, ...ending]));
  }
  return alternatives;
}
