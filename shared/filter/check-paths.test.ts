import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FilterIndex } from '../../matcher/core/filter-index/filter-index.ts';
import { anyDocument, anyPattern, anyScalar } from '../../test/support/random-filters.ts';
import { bindField, checkFilter, mayPassWith } from './check-paths.ts';
import { passes } from './evaluate.ts';
import { fieldPaths } from './filter.ts';
import { parseFilter } from './parse-pattern.ts';

const TYPES = {
  'tags.age': 'number',
  'tags.home.city': 'string',
  'event.on': 'boolean',
  'event.raw': 'json',
};

function problem(pattern) {
  try {
    return checkFilter(parseFilter(pattern), (path) => TYPES[path.join('.')]);
  } catch ({ message, path }) {
    return { message, path };
  }
}

test('takes tests that suit their fields', () => {
  const pattern = {
    tags: { age: [18, null, { numeric: ['>', 1] }, { exists: false }], 'home.city': [{ 'none-of': ['a'] }] },
    event: { on: [true], raw: ['a', 1, { prefix: 'a' }] },
  };
  expect(problem(pattern)).toBeUndefined();
});

test('refuses an unknown path, where it was written', () => {
  expect(problem({ $or: [{ 'tags.age': [1] }, { tags: { income: [{ exists: false }] } }] })).toEqual({
    message: 'This field is unknown or not granted',
    path: ['$or', 1, 'tags', 'income'],
  });
});

test.each([
  ['tags.age', [17, '18'], []],
  ['tags.age', [{ prefix: '1' }], [0, 'prefix']],
  ['tags.age', [{ 'none-of': ['18'] }], [0, 'none-of']],
  ['tags.age', [{ 'anything-but': { wildcard: ['1*'] } }], [0, 'anything-but', 'wildcard', 0]],
  ['tags.home.city', ['a', { numeric: ['>', 1] }], [1, 'numeric']],
  ['event.on', ['true'], []],
])('refuses %s: %j', (key, tests, path) => {
  expect(problem({ [key]: tests })).toEqual({
    message: expect.stringMatching(/never match/),
    path: [key, ...path],
  });
});

test('a bound filter answers as the whole one does, without reading the field', () => {
  const property = fc.property(anyPattern, anyDocument, (pattern, { b = null, ...rest }) => {
    const filter = parseFilter(pattern);
    const bound = bindField(filter, 'b', b);
    const expected = passes(filter, { ...rest, b });
    expect(fieldPaths(bound).map(([first]) => first)).not.toContain('b');
    expect(passes(bound, rest)).toBe(expected);

    const index = new FilterIndex();
    for (let rule = 0; rule < 10; rule++) index.add(rule, bound);
    const out = [];
    index.match(rest, out);
    expect(out).toHaveLength(expected ? 10 : 0);
  });
  fc.assert(property, { seed: 5, numRuns: 2000 });
});

test('mayPassWith rules out the values that a filter excludes', () => {
  const may = (pattern, value) => mayPassWith(parseFilter(pattern), ['event', 'area'], value);
  expect(may({ event: { area: ['a'] }, x: [1] }, 'a')).toBe(true);
  expect(may({ event: { area: ['a'] }, x: [1] }, 'b')).toBe(false);
  expect(may({ 'event.area': [{ 'none-of': ['b'] }] }, 'b')).toBe(false);
  expect(may({ $or: [{ 'event.area': ['a'] }, { x: [1] }] }, 'b')).toBe(true);
});

test('mayPassWith never rules out a document that passes', () => {
  const property = fc.property(anyPattern, anyDocument, anyScalar, (pattern, document, b) => {
    const filter = parseFilter(pattern);
    return !passes(filter, { ...document, b }) || mayPassWith(filter, ['b'], b);
  });
  fc.assert(property, { seed: 6, numRuns: 3000 });
});
