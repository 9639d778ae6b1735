import type { Route, Scalar } from '../document.ts';
import type { Condition, Expression, Filter } from '../filter.ts';
import type { Test, TextPart, TextView } from '../value-test.ts';
import type { Wildcard } from '../wildcard.ts';

/** A piece may lie anywhere in the value. */
export type KeyPart = TextPart | 'piece';

/** Something that can be looked up about one field: a value, a range, or a piece of text. */
export type Key = { readonly field: string; readonly route: Route } & (
  | { readonly kind: 'value'; readonly value: Scalar }
  | { readonly kind: 'range'; readonly min: number; readonly max: number }
  | { readonly kind: 'text'; readonly view: TextView; readonly part: KeyPart; readonly text: string }
);

/** Keys of which every document that passes a filter has at least one. */
export type Anchor = readonly Key[];

const MAX_ANCHORS = 6;
/** So that the pieces of one field's wildcards leave room for other fields. */
const MAX_FIELD_ANCHORS = 3;
/** A longer piece is cut up, as each table that has a piece takes memory for all its characters. */
const MAX_PIECE_LENGTH = 32;
const KIND_RANKS = { value: 0, text: 1, range: 2 };
/** How often anything may be filed in one index, and how often it may be in all indexes together besides. */
const FREE_COPIES = 16;
const SHARED_COPIES = 4096;

/** The anchors to file a rule under, one for each level, the sharpest first. It is in `indexCount` indexes. */
export function anchorsOf(filter: Filter, indexCount = 1): Anchor[] {
  return affordable(filter.patterns.flatMap(anchorsIn).sort(bySharpness), indexCount);
}

/** A thing is filed once for each combination of its anchors' keys, so this keeps its memory in step with its size. */
export function affordable(anchors: readonly Anchor[], indexCount = 1): Anchor[] {
  const bySize = 2 * anchors.reduce((keys, anchor) => keys + anchor.length, 0);
  const maxCopies = FREE_COPIES + Math.min(bySize, Math.max(bySize, SHARED_COPIES) / indexCount);
  const chosen: Anchor[] = [];
  let copies = 1;
  for (const anchor of anchors) {
    if (chosen.length === MAX_ANCHORS || copies * anchor.length > maxCopies) continue;
    chosen.push(anchor);
    copies *= anchor.length;
  }
  return chosen;
}

export function anchorsIn(expression: Expression): Anchor[] {
  if (expression.kind === 'field') return anchorsOfField(expression);
  if (expression.kind === 'all') return expression.parts.flatMap(anchorsIn);
  const choices = expression.parts.map((part) => anchorsIn(part).sort(bySharpness).at(0));
  // With no choices at all the filter can never pass, and the anchor is rightly empty.
  return choices.every((keys) => keys !== undefined) ? [choices.flat()] : [];
}

/** The first has each test's best anchor, the second its next best, and so on. A test that has no more repeats its last. */
function anchorsOfField(condition: Condition): Anchor[] {
  const choices = condition.tests.map((test) => anchorsOfTest(test, condition));
  if (choices.some((anchors) => anchors.length === 0)) return [];
  const most = choices.reduce((count, anchors) => Math.max(count, anchors.length), 0);
  return Array.from({ length: Math.min(most, MAX_FIELD_ANCHORS) }, (_, rank) =>
    choices.flatMap((anchors) => anchors[Math.min(rank, anchors.length - 1)]),
  );
}

export function anchorsOfTest(test: Test, { path, route }: Pick<Condition, 'path' | 'route'>): Anchor[] {
  const field = path.join('.');
  switch (test.kind) {
    case 'equals':
      return [[...test.values].map((value) => ({ field, route, kind: 'value', value }))];
    case 'range':
      return [[{ field, route, kind: 'range', min: test.min, max: test.max }]];
    case 'text':
      return [[{ field, route, kind: 'text', view: test.view, part: test.part, text: test.text }]];
    case 'wildcard':
      return partsOf(test.wildcard).map(([part, text]) => [
        { field, route, kind: 'text', view: 'exact', part, text },
      ]);
    default:
      return [];
  }
}

/** What every value that matches it has, the longest first. */
function partsOf({ head, tail, pieces }: Wildcard): [KeyPart, string][] {
  const middle = new Set<string>();
  for (const piece of pieces.slice(1, -1)) {
    for (let at = 0; at < piece.length; at += MAX_PIECE_LENGTH) {
      const end = Math.min(at + MAX_PIECE_LENGTH, piece.length);
      middle.add(piece.slice(Math.max(0, end - MAX_PIECE_LENGTH), end));
    }
  }
  const parts: [KeyPart, string][] = [
    ['prefix', head],
    ['suffix', tail],
  ];
  for (const piece of middle) parts.push(['piece', piece]);
  // A lone star has the empty prefix, as all text has.
  return parts
    .sort(([, a], [, b]) => b.length - a.length)
    .filter(([, text], rank) => text !== '' || rank === 0);
}

/** Ties go by field name, so that like rules take the same way down whatever order they were written in. */
function bySharpness(a: Anchor, b: Anchor): number {
  const [fieldA, fieldB] = [a.at(0)?.field ?? '', b.at(0)?.field ?? ''];
  return rankOf(a) - rankOf(b) || Number(fieldA > fieldB) - Number(fieldA < fieldB);
}

function rankOf(anchor: Anchor): number {
  return anchor.reduce((rank, key) => Math.max(rank, KIND_RANKS[key.kind]), -1);
}
