import { InputError, type InputPath } from '../input-error.ts';
import type { Test } from './value-test.ts';

const FORMS = '"numeric" takes one comparison, such as ["<", 5], or a range, such as [">=", 0, "<", 5]';

/** Reads a comparison as a closed range: a strict bound becomes the next number inward. */
export function parseNumeric(operand: unknown, at: InputPath): Test {
  if (!Array.isArray(operand) || (operand.length !== 2 && operand.length !== 4)) {
    throw new InputError(FORMS, at);
  }
  const [min, max] = parseComparison(operand, 0, at);
  if (operand.length === 2) return { kind: 'range', min, max, at };

  const [secondMin, secondMax] = parseComparison(operand, 2, at);
  if (max !== Infinity || secondMin !== -Infinity) {
    throw new InputError('A range is ">" or ">=" and its bottom, then "<" or "<=" and its top', at);
  }
  if (operand[1] >= operand[3]) throw new InputError('The bottom of a range must be less than its top', at);
  return { kind: 'range', min, max: secondMax, at };
}

function parseComparison(list: readonly unknown[], start: number, at: InputPath): [number, number] {
  const bound = list[start + 1];
  if (typeof bound !== 'number') throw new InputError('Expected a number', [...at, start + 1]);
  switch (list[start]) {
    case '=':
      return [bound, bound];
    case '>':
      return [nextAbove(bound), Infinity];
    case '>=':
      return [bound, Infinity];
    case '<':
      return [-Infinity, -nextAbove(-bound)];
    case '<=':
      return [-Infinity, bound];
    default:
      throw new InputError('Expected "<", "<=", "=", ">=" or ">"', [...at, start]);
  }
}

function nextAbove(value: number): number {
  if (value === 0) return Number.MIN_VALUE;
  // Doubles of one sign are ordered as their bits are.
  const double = Float64Array.of(value);
  new BigInt64Array(double.buffer)[0] += value > 0 ? 1n : -1n;
  return double[0];
}
