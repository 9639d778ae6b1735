import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { longList, longListValue, shortTest } from '../../../test/support/long-filters.ts';
import { anyDocument, anyPattern } from '../../../test/support/random-filters.ts';
import { passes } from '../evaluate.ts';
import { parseFilter } from '../parse-pattern.ts';
import { Wildcard } from '../wildcard.ts';

const sample = (arbitrary, numRuns) => fc.sample(arbitrary, { seed: numRuns, numRuns });
const many = (count, make) => Array.from({ length: count }, (_, i) => make(i));

/** `plainly` gives the answer from filters that are too short to be looked up. Both answers must be common. */
function expectSameAnswers(cases, documents): void {
  const counts = { true: 0, false: 0 };
  for (const { pattern, plainly } of cases) {
    const filter = parseFilter(pattern);
    const expected = documents.map(plainly);
    expect(
      documents.map((document) => passes(filter, document)),
      JSON.stringify(pattern),
    ).toEqual(expected);
    for (const answer of expected) counts[answer]++;
  }
  expect(Math.min(counts.true, counts.false)).toBeGreaterThan((cases.length * documents.length) / 20);
}

function anyOf(patterns) {
  const filters = patterns.map(parseFilter);
  return (document) => filters.some((filter) => passes(filter, document));
}

test('a long list passes what one of its entries does', () => {
  const values = sample(longListValue, 80);
  const cases = sample(longList, 120).map((x) => {
    const [[operator, texts]] = x.length === 1 ? Object.entries(x[0]['anything-but']) : [[]];
    if (!operator) return { pattern: { x }, plainly: anyOf(x.map((entry) => ({ x: [entry] }))) };
    const isExcluded = anyOf(texts.map((text) => ({ x: [{ [operator]: text }] })));
    return {
      pattern: { x },
      plainly: (document) => [document.x ?? []].flat().some((x) => !isExcluded({ x })),
    };
  });
  const documents = [{}, ...values.map((x) => ({ x })), ...many(10, (i) => ({ x: values.slice(i, i + 3) }))];
  expectSameAnswers(cases, documents);
  // Within an array of objects, the answer is found another way.
  expectSameAnswers(
    cases.slice(0, 40).map(({ pattern, plainly }) => ({
      pattern: { in: pattern },
      plainly: (document) => plainly(document.in[0]),
    })),
    documents.map((document) => ({ in: [document] })),
  );
});

test('a long $or passes what one of its branches does', () => {
  const tests = sample(shortTest, 1200);
  const values = sample(longListValue, 150);
  const branchesFrom = (start) =>
    many(40, (i) => ({
      x: tests.slice(start + i, start + i + 1 + (i % 5)),
      ...(i % 2 && { y: tests.slice(i, i + 6) }),
    }));
  expectSameAnswers(
    many(30, (i) => branchesFrom(40 * i)).map(($or) => ({ pattern: { $or }, plainly: anyOf($or) })),
    values.map((x, i) => ({ x, y: values.slice(i % 7, 2 * (i % 7)) })),
  );

  // These have dotted keys, arrays of objects and branches with nothing to look up.
  const [patterns, documents] = [sample(anyPattern, 900), sample(anyDocument, 60)];
  const strict = patterns.filter((pattern) => documents.filter(anyOf([pattern])).length < 4);
  expectSameAnswers(
    many(30, (i) => strict.slice(14 * i, 14 * i + 14)).map(($or) => ({
      pattern: { $or },
      plainly: anyOf($or),
    })),
    documents,
  );
});

const wildcards = (count, wildcardOf) => many(count, (i) => ({ wildcard: wildcardOf(i) }));
const LONG = 'p'.repeat(40);

test.each([
  ['words', { x: wildcards(9000, (i) => `*<${i}>*`) }, 'a <777> b'],
  [
    'words after one that all share',
    { x: wildcards(9000, (i) => `*a long start*<${i}>*`) },
    'a long start <777>',
  ],
  ['pairs of words', { x: wildcards(9000, (i) => `*<${i % 95}>*[${Math.floor(i / 95)}]*`) }, '<7> [77]'],
  [
    'long words that differ in the middle',
    { x: wildcards(5000, (i) => `*${LONG}<${i}>${LONG}*`) },
    `${LONG}<777>${LONG}`,
  ],
  ['branches', { $or: many(500, (i) => ({ kind: ['a'], x: [{ wildcard: `*<${i}>*` }] })) }, 'a <77> b'],
])('of thousands of %s, a value meets a handful', (_, pattern, x) => {
  const filter = parseFilter(pattern);
  const tried = vi.spyOn(Wildcard.prototype, 'matches');
  expect([x, x.replace('>', '')].map((x) => passes(filter, { kind: 'a', x }))).toEqual([true, false]);
  expect(tried.mock.calls.length).toBeLessThan(5);
});
