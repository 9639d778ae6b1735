import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LazyObject, passes } from '../../../shared/filter/evaluate.ts';
import { allOf } from '../../../shared/filter/filter.ts';
import { parseFilter } from '../../../shared/filter/parse-pattern.ts';
import { holdsInSameElements } from '../../../shared/filter/same-element.ts';
import { longList, longListValue, shortTest } from '../../../test/support/long-filters.ts';
import { anyDocument, anyPattern } from '../../../test/support/random-filters.ts';
import { FilterIndex } from './filter-index.ts';

const ascending = (a, b) => a - b;

function matching(index, document) {
  const out = [];
  index.match(document, out);
  return out.sort(ascending);
}

test.each([4, 30, 600])('equals the plain evaluator under adds, edits and deletes of %i rules', (rules) => {
  const filters = fc.sample(anyPattern, { seed: rules, numRuns: 1500 }).map(parseFilter);
  const documents = fc.sample(anyDocument, { seed: rules, numRuns: 500 });
  const steps = fc.sample(fc.noBias(fc.tuple(fc.nat(rules - 1), fc.nat(9), fc.nat(1498))), {
    seed: 7,
    numRuns: 4000,
  });
  const index = new FilterIndex();
  const model = new Map();
  let matches = 0;

  for (const [i, [rule, action, pick]] of steps.entries()) {
    // The rules swell and drain by turns, so that buckets split and are pruned.
    if (action < (i % 2000 < 1000 ? 2 : 9)) {
      index.remove(rule);
      model.delete(rule);
    } else {
      model.set(rule, allOf(filters.slice(pick, pick + (pick % 7 === 0 ? pick % 3 : 1))));
      index.add(rule, model.get(rule));
    }
    if (i % 4 !== 0) continue;
    const document = documents[pick % documents.length];
    const expected = [...model.keys()].filter((id) => passes(model.get(id), document)).sort(ascending);
    expect(matching(index, document)).toEqual(expected);
    expect(index.size).toBe(model.size);
    matches += expected.length;
  }
  expect(matches).toBeGreaterThan(rules * 20);
});

test('equals the plain evaluator for rules of a few patterns, of long lists and of many branches', () => {
  const tests = fc.sample(shortTest, { seed: 1, numRuns: 1000 });
  const values = fc.sample(longListValue, { seed: 2, numRuns: 300 });
  const filters = [
    ...tests.map((_, i) => ({ x: tests.slice(i, i + 1 + (i % 3)) })),
    ...fc.sample(longList, { seed: 3, numRuns: 20 }).map((x) => ({ x })),
    ...[0, 40, 80].map((start) => ({ $or: tests.slice(start, start + 40).map((entry) => ({ x: [entry] })) })),
  ].map(parseFilter);
  const index = new FilterIndex();
  for (const [rule, filter] of filters.entries()) index.add(rule, filter, rule % 2 === 0 ? 1 : 1000);
  const rules = new Set(filters.keys());
  let matches = 0;
  for (const [i, x] of values.entries()) {
    const expected = [...rules].filter((rule) => passes(filters[rule], { x }));
    expect(matching(index, { x })).toEqual(expected);
    matches += expected.length;
    for (const rule of [3 * i, 3 * i + 1]) {
      index.remove(rule);
      rules.delete(rule);
    }
  }
  expect(matches).toBeGreaterThan(3000);
});

test('judging fields one by one equals judging them together', () => {
  const property = fc.property(anyPattern, anyDocument, (pattern, document) => {
    const filter = parseFilter(pattern);
    expect(passes(filter, document)).toBe(holdsInSameElements(filter.patterns[0], document));
  });
  fc.assert(property, { seed: 4, numRuns: 5000 });
});

test.each([
  ['values', (i) => [`v${i}`], 'v777'],
  ['ranges', (i) => [{ numeric: ['>=', i, '<', i + 1] }], 777.5],
  ['prefixes', (i) => [{ prefix: `${i}-` }], '777-1'],
  ['wildcards', (i) => [{ wildcard: `*-${i}` }], 'a-777'],
  ['words', (i) => [{ wildcard: `*what all share*<${i}>*` }], 'what all share: <777>.'],
  ['blocks', (i) => [{ cidr: `10.${i >> 8}.${i & 255}.0/24` }], '10.3.9.1'],
])('judges a handful of rules to find one of 20,000 %s behind a dull field', (_, testsOf, x) => {
  const index = new FilterIndex();
  // Each rule first tests a field of its own, so the names asked for show which rules were judged.
  for (let i = 0; i < 20_000; i++) {
    index.add(i, parseFilter({ [`own${i}`]: [{ exists: false }], gender: ['F'], x: testsOf(i) }));
  }
  const asked = new Set();
  class Watched extends LazyObject {
    field(name) {
      asked.add(name);
      return { gender: 'F', x }[name];
    }
  }
  expect(matching(index, new Watched())).toEqual([777]);
  expect(asked.size).toBeLessThan(12);
});

test('fetches a field once for all rules, and afresh for each match', () => {
  const index = new FilterIndex();
  for (const rule of [1, 2, 3]) index.add(rule, parseFilter({ x: [rule] }));
  class Counting extends LazyObject {
    reads = 0;
    field() {
      return ++this.reads;
    }
  }
  const document = new Counting();
  expect([matching(index, document), matching(index, document)]).toEqual([[1], [2]]);
});

test('memory stays flat as rules come and go', () => {
  setFlagsFromString('--expose-gc');
  const collectGarbage = runInNewContext('gc');
  const index = new FilterIndex();
  const churn = (from, to) => {
    for (let i = from; i < to; i++) {
      const x = [[`v${i}`], [{ numeric: ['>', i] }], [{ prefix: `p${i}` }], [{ wildcard: `*w${i}*` }]][i % 4];
      index.add(i, parseFilter({ a: [i >> 5], x, [`z${i}`]: [1] }));
      index.remove(i - 500);
    }
    collectGarbage();
    return process.memoryUsage().heapUsed;
  };
  const before = churn(0, 5000);
  expect(churn(5000, 65_000) - before).toBeLessThan(1_500_000);
  expect(index.size).toBe(500);
});
