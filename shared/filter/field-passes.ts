import type { Json } from '../json.ts';
import { comparable, elementsOf, isScalar, type Scalar } from './document.ts';
import { type CondensedTest, condensed } from './lookup/condense.ts';
import { type Test, viewOf } from './value-test.ts';

/** Whether a field passes one of the tests, given all that it holds, as `readField` gives it. */
export function fieldPasses(tests: readonly Test[], field: Scalar | Json[] | undefined): boolean {
  const list = condensed(tests);
  for (let i = 0; i < list.length; i++) {
    const test = list[i];
    if (test.kind !== 'none-of') {
      if (someValuePasses(test, field)) return true;
    } else if (!fieldPasses(test.excluded, field)) return true;
  }
  return false;
}

export function someValuePasses(test: CondensedTest, field: Scalar | Json[] | undefined): boolean {
  if (!Array.isArray(field)) return field !== undefined && valuePasses(test, field);
  for (let i = 0; i < field.length; i++) {
    const value = field[i];
    if (isScalar(value)) {
      if (valuePasses(test, comparable(value))) return true;
    } else if (Array.isArray(value) && someValuePasses(test, elementsOf(value).filter(isScalar))) return true;
  }
  return false;
}

function valuePasses(test: CondensedTest, value: Scalar): boolean {
  switch (test.kind) {
    case 'equals':
      return test.values.has(value);
    case 'range':
      return typeof value === 'number' && value >= test.min && value <= test.max;
    case 'text': {
      const text = typeof value === 'string' ? viewOf(value, test.view) : undefined;
      if (text === undefined) return false;
      if (test.part === 'whole') return text === test.text;
      return test.part === 'prefix' ? text.startsWith(test.text) : text.endsWith(test.text);
    }
    case 'wildcard':
      return typeof value === 'string' && test.wildcard.matches(value);
    case 'sieved':
      return test.candidates(value).some((candidate) => valuePasses(candidate, value));
    case 'exists':
      return true;
    case 'anything-but':
      return !fieldPasses(test.excluded, value);
    case 'none-of':
      // It speaks of the whole field, so no one value can make it hold.
      return false;
  }
}
