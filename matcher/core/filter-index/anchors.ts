import type { Route, Scalar } from '../../../shared/filter/document.ts';
import type { Condition, Expression, Filter } from '../../../shared/filter/filter.ts';
import type { Test, TextPart, TextView } from '../../../shared/filter/value-test.ts';

/** Something that can be looked up about one field: a value, a range, or a piece of text. */
export type Key = { readonly field: string; readonly route: Route } & (
  | { readonly kind: 'value'; readonly value: Scalar }
  | { readonly kind: 'range'; readonly min: number; readonly max: number }
  | { readonly kind: 'text'; readonly view: TextView; readonly part: TextPart; readonly text: string }
);

/** Keys of which every document that passes a filter has at least one. */
export type Anchor = readonly Key[];

const MAX_ANCHORS = 6;
const KIND_RANKS = { value: 0, text: 1, range: 2 };

/** The anchors to file a rule under, one for each level of the index, the sharpest first. */
export function anchorsOf(filter: Filter): Anchor[] {
  const anchors = filter.patterns.flatMap(anchorsIn).sort(bySharpness);
  // A rule is filed once for each combination of keys, so this keeps its memory in step with its size.
  const maxCopies = 16 + 2 * anchors.reduce((keys, anchor) => keys + anchor.length, 0);
  const chosen: Anchor[] = [];
  let copies = 1;
  for (const anchor of anchors) {
    if (chosen.length === MAX_ANCHORS || copies * anchor.length > maxCopies) continue;
    chosen.push(anchor);
    copies *= anchor.length;
  }
  return chosen;
}

function anchorsIn(expression: Expression): Anchor[] {
  if (expression.kind === 'all') return expression.parts.flatMap(anchorsIn);
  const choices =
    expression.kind === 'field'
      ? expression.tests.map((test) => keysOf(test, expression))
      : expression.parts.map((part) => anchorsIn(part).sort(bySharpness).at(0));
  // With no choices at all the filter can never pass, and the anchor is rightly empty.
  return choices.every((keys) => keys !== undefined) ? [choices.flat()] : [];
}

function keysOf(test: Test, { path, route }: Condition): Anchor | undefined {
  const field = path.join('.');
  switch (test.kind) {
    case 'equals':
      return [...test.values].map((value) => ({ field, route, kind: 'value', value }));
    case 'range':
      return [{ field, route, kind: 'range', min: test.min, max: test.max }];
    case 'text':
      return [{ field, route, kind: 'text', view: test.view, part: test.part, text: test.text }];
    case 'wildcard': {
      const { head, tail } = test.wildcard;
      const [part, text] =
        head.length >= tail.length ? (['prefix', head] as const) : (['suffix', tail] as const);
      return [{ field, route, kind: 'text', view: 'exact', part, text }];
    }
    default:
      return undefined;
  }
}

/** Ties go by field name, so that like rules take the same way down whatever order they were written in. */
function bySharpness(a: Anchor, b: Anchor): number {
  const [fieldA, fieldB] = [a.at(0)?.field ?? '', b.at(0)?.field ?? ''];
  return rankOf(a) - rankOf(b) || Number(fieldA > fieldB) - Number(fieldA < fieldB);
}

function rankOf(anchor: Anchor): number {
  return anchor.reduce((rank, key) => Math.max(rank, KIND_RANKS[key.kind]), -1);
}
