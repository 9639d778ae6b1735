// A filter as a chain of branches, one small object for each field:
//
//   a AND (b OR c)      a ─pass─▶ b ─pass─▶ true
//                       │fail     │fail      ▲pass
//                       ▼         └────────▶ c ─fail─▶ false
//                     false
//
// With thousands of rules that each run now and then, the cost is cache misses rather than comparisons.
// So a step holds the commonest tests in itself, and all steps have one shape.

import { type FilterDocument, type Route, readField, SCATTERED, type Scalar } from './document.ts';
import type { Condition, Expression, Filter } from './filter.ts';
import { fieldPasses, type Test } from './value-test.ts';

export type Program = Step | boolean;

interface Step {
  readonly route: Route;
  readonly form: 'few-values' | 'range' | 'other';
  readonly first: Scalar;
  readonly second: Scalar;
  readonly third: Scalar;
  readonly min: number;
  readonly max: number;
  readonly tests: readonly Test[];
  readonly onPass: Program;
  readonly onFail: Program;
}

export function compileProgram(filter: Filter): Program {
  return compile({ kind: 'all', parts: filter.patterns }, true, false);
}

/** SCATTERED leaves the verdict to the plain evaluator. */
export function runProgram(program: Program, document: FilterDocument): boolean | typeof SCATTERED {
  let step = program;
  while (typeof step !== 'boolean') {
    const field = readField(document, step.route);
    let passed: boolean;
    if (typeof field === 'symbol') return SCATTERED;
    if (step.form === 'other' || typeof field === 'object') passed = fieldPasses(step.tests, field);
    else if (step.form === 'range')
      passed = typeof field === 'number' && field >= step.min && field <= step.max;
    else passed = field === step.first || field === step.second || field === step.third;
    step = passed ? step.onPass : step.onFail;
  }
  return step;
}

function compile(expression: Expression, onPass: Program, onFail: Program): Program {
  if (expression.kind === 'field') return compileStep(expression, onPass, onFail);
  return expression.kind === 'all'
    ? expression.parts.reduceRight((next, part) => compile(part, next, onFail), onPass)
    : expression.parts.reduceRight((next, part) => compile(part, onPass, next), onFail);
}

function compileStep({ route, tests }: Condition, onPass: Program, onFail: Program): Step {
  const only = tests.length === 1 ? tests[0] : undefined;
  const range = only?.kind === 'range' ? only : undefined;
  const values = only?.kind === 'equals' && only.values.size <= 3 ? [...only.values] : undefined;
  const [first = null, second = first, third = first] = values ?? [];
  const form = values ? 'few-values' : range ? 'range' : 'other';
  const { min, max } = range ?? { min: -Infinity, max: Infinity };
  return { route, form, first, second, third, min, max, tests, onPass, onFail };
}
