/** A long list of tests as a short one that means the same, so that its cost follows the value and not the list. */
import { routeTo, type Scalar } from '../document.ts';
import type { Test } from '../value-test.ts';
import { anchorsOfTest } from './anchors.ts';
import { FEW_ITEMS, Sieve } from './sieve.ts';

export type Range = Test & { kind: 'range' };

/** Stands for many tests. A value passes it by passing one of its candidates. */
export interface SievedTests {
  readonly kind: 'sieved';
  candidates(value: Scalar): Test[];
}

export type CondensedTest = Test | SievedTests;

/** A sieve reads documents, so a value goes in as this one field of one. */
const VALUE = { path: ['value'], route: routeTo(['value']) };

const condensedLists = new WeakMap<readonly Test[], CondensedTest[]>();

export function condensed(tests: readonly Test[]): readonly CondensedTest[] {
  if (tests.length <= FEW_ITEMS) return tests;
  let list = condensedLists.get(tests);
  if (list === undefined) {
    list = condense(tests);
    condensedLists.set(tests, list);
  }
  return list;
}

function condense(tests: readonly Test[]): CondensedTest[] {
  const isText = ({ kind }: Test): boolean => kind === 'text' || kind === 'wildcard';
  const others = tests.filter((test) => test.kind !== 'range' && !isText(test));
  const sieved = [...tests.filter(isText), ...disjointRanges(tests)];
  if (sieved.length <= FEW_ITEMS) return [...others, ...sieved];
  const sieve = new Sieve(sieved, (test) => anchorsOfTest(test, VALUE));
  return [{ kind: 'sieved', candidates: (value) => sieve.candidates({ value }) }, ...others];
}

/** The numbers that pass the ranges among these tests, in order, with each in one range only. */
export function disjointRanges(tests: readonly Test[]): Range[] {
  const ranges = tests.filter((test) => test.kind === 'range');
  const joined: Range[] = [];
  for (const range of ranges.sort((a, b) => Number(a.min > b.min) - Number(a.min < b.min))) {
    const last = joined.at(-1);
    if (!last || range.min > last.max) joined.push(range);
    else joined[joined.length - 1] = { ...last, max: Math.max(last.max, range.max) };
  }
  return joined;
}
