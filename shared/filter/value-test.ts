import { composed } from '../composed-text.ts';
import type { InputPath } from '../input-error.ts';
import type { Json } from '../json.ts';
import { comparable, elementsOf, isScalar, type Scalar } from './document.ts';
import { addressBits } from './ip-address.ts';
import type { Wildcard } from './wildcard.ts';

/** The form in which text is compared: as it is, without its case, or as the bits of an IP address. */
export type TextView = 'exact' | 'caseless' | 'address';
export type TextPart = 'whole' | 'prefix' | 'suffix';

/** One entry of a field's list, or all of its plain values together. */
export type Test = { readonly at: InputPath } & (
  | { readonly kind: 'equals'; readonly values: ReadonlySet<Scalar> }
  | { readonly kind: 'range'; readonly min: number; readonly max: number }
  | { readonly kind: 'text'; readonly view: TextView; readonly part: TextPart; readonly text: string }
  | { readonly kind: 'wildcard'; readonly wildcard: Wildcard }
  | { readonly kind: 'exists' }
  /** Some value passes none of `excluded`. */
  | { readonly kind: 'anything-but'; readonly excluded: readonly Test[] }
  /** No value passes any of `excluded`. `{"exists": false}` is this too. */
  | { readonly kind: 'none-of'; readonly excluded: readonly Test[] }
);

export function viewOf(text: string, view: TextView): string | undefined {
  if (view === 'exact') return text;
  // Upper case, because a letter's lower case can depend on its neighbours, which would break prefixes.
  return view === 'caseless' ? composed(text.toUpperCase()) : addressBits(text);
}

/** Whether a field passes one of the tests, given all that it holds, as `readField` gives it. */
export function fieldPasses(tests: readonly Test[], field: Scalar | Json[] | undefined): boolean {
  for (let i = 0; i < tests.length; i++) {
    const test = tests[i];
    if (test.kind !== 'none-of') {
      if (someValuePasses(test, field)) return true;
    } else if (!fieldPasses(test.excluded, field)) return true;
  }
  return false;
}

export function someValuePasses(test: Test, field: Scalar | Json[] | undefined): boolean {
  if (!Array.isArray(field)) return field !== undefined && valuePasses(test, field);
  for (let i = 0; i < field.length; i++) {
    const value = field[i];
    if (isScalar(value)) {
      if (valuePasses(test, comparable(value))) return true;
    } else if (Array.isArray(value) && someValuePasses(test, elementsOf(value).filter(isScalar))) return true;
  }
  return false;
}

function valuePasses(test: Test, value: Scalar): boolean {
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
    case 'exists':
      return true;
    case 'anything-but':
      return !fieldPasses(test.excluded, value);
    case 'none-of':
      // It speaks of the whole field, so no one value can make it hold.
      return false;
  }
}
