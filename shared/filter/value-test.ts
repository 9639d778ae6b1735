import { composed } from '../composed-text.ts';
import type { InputPath } from '../input-error.ts';
import type { Scalar } from './document.ts';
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
