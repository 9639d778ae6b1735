// A filter as a chain of branches, one step for each field:
//
//   a AND (b OR c)      a ─pass─▶ b ─pass─▶ PASS
//                       │fail     │fail      ▲pass
//                       ▼         └────────▶ c ─fail─▶ FAIL
//                      FAIL
//
// With thousands of rules that each run now and then, the cost is cache misses rather than comparisons. So
// programs are runs of slots, to be laid end to end in one array, and hold the commonest tests in place:
//
//   owner │ account │ length │ first step │ route form a b c tests onPass onFail │ route form …
//
// A step's number is its offset from the program's start.

import {
  type FilterDocument,
  internalized,
  type Route,
  readFieldOnce,
} from '../../../shared/filter/document.ts';
import { fieldPasses } from '../../../shared/filter/field-passes.ts';
import { type Condition, conditionsOf, type Expression, type Filter } from '../../../shared/filter/filter.ts';
import type { Test } from '../../../shared/filter/value-test.ts';

export type Code = readonly unknown[];

const OWNER = 0;
const ACCOUNT = 1;
const LENGTH = 2;
const FIRST_STEP = 3;

const ROUTE = 0;
const FORM = 1;
const A = 2;
const B = 3;
const C = 4;
const TESTS = 5;
const ON_PASS = 6;
const ON_FAIL = 7;

const PASS = -1;
const FAIL = -2;
const UNDECIDED = -3;

/** A pattern of more fields is left to the evaluator, which looks up the branches of a long `$or`. */
const MAX_STEPS = 32;

/** The value is a, b or c; it is a small integer from a to b; or only `tests` can tell. */
const FEW_VALUES = 0;
const INTEGER_RANGE = 1;
const OTHER = 2;

/** V8 keeps integers up to this in the slot itself, and any other number elsewhere. */
const MAX_SMALL_INTEGER = 2 ** 30 - 1;

export function compileProgram(filter: Filter, owner: unknown, account: number): Code {
  const code: unknown[] = [owner, account, 0, 0];
  const parts = filter.patterns.filter((pattern) => conditionsOf(pattern).length <= MAX_STEPS);
  code[FIRST_STEP] = emit(
    code,
    { kind: 'all', parts },
    parts.length < filter.patterns.length ? UNDECIDED : PASS,
    FAIL,
  );
  code[LENGTH] = code.length;
  return code;
}

export function ownerAt<Owner>(code: Code, start: number): Owner {
  return code[start + OWNER] as Owner;
}

export function accountAt(code: Code, start: number): number {
  return code[start + ACCOUNT] as number;
}

export function nextProgram(code: Code, start: number): number {
  return start + (code[start + LENGTH] as number);
}

/** Undefined leaves the verdict to the evaluator. */
export function runProgram(
  code: Code,
  start: number,
  document: FilterDocument,
  probe: number,
): boolean | undefined {
  let step = code[start + FIRST_STEP] as number;
  while (step >= 0) {
    const at = start + step;
    const field = readFieldOnce(document, code[at + ROUTE] as Route, probe);
    if (typeof field === 'symbol') return undefined;

    const form = code[at + FORM];
    let passed: boolean;
    if (form === FEW_VALUES && typeof field !== 'object') {
      passed = field === code[at + A] || field === code[at + B] || field === code[at + C];
    } else if (form === INTEGER_RANGE && typeof field === 'number' && isSmallInteger(field)) {
      passed = field >= (code[at + A] as number) && field <= (code[at + B] as number);
    } else passed = fieldPasses(code[at + TESTS] as Test[], field);
    step = code[at + (passed ? ON_PASS : ON_FAIL)] as number;
  }
  return step === UNDECIDED ? undefined : step === PASS;
}

/** Works backward, so that a step's targets exist before it does. Returns the step to begin at. */
function emit(code: unknown[], expression: Expression, onPass: number, onFail: number): number {
  if (expression.kind === 'field') {
    const step = code.length;
    code.push(expression.route, ...formOf(expression), expression.tests, onPass, onFail);
    return step;
  }
  return expression.kind === 'all'
    ? expression.parts.reduceRight((next, part) => emit(code, part, next, onFail), onPass)
    : expression.parts.reduceRight((next, part) => emit(code, part, onPass, next), onFail);
}

function formOf({ tests }: Condition): [form: number, a: unknown, b: unknown, c: unknown] {
  const only = tests.length === 1 ? tests[0] : undefined;
  if (only?.kind === 'equals' && only.values.size <= 3) {
    const [a, b = a, c = a] = [...only.values].map((value) =>
      typeof value === 'string' ? internalized(value) : value,
    );
    return [FEW_VALUES, a, b, c];
  }
  if (only?.kind === 'range') {
    const min = Math.max(-MAX_SMALL_INTEGER, Math.ceil(only.min));
    const max = Math.min(MAX_SMALL_INTEGER, Math.floor(only.max));
    if (min <= max) return [INTEGER_RANGE, min | 0, max | 0, 0];
  }
  return [OTHER, 0, 0, 0];
}

function isSmallInteger(value: number): boolean {
  return (value | 0) === value && Math.abs(value) <= MAX_SMALL_INTEGER;
}
