import { expect, test } from 'vitest';
import { FilterIndex } from '../../matcher/core/filter-index/filter-index.ts';
import { composed } from '../composed-text.ts';
import { passes } from './evaluate.ts';
import { fieldPaths } from './filter.ts';
import { parseFilter } from './parse-pattern.ts';

const inForm = (form, value) => JSON.parse(JSON.stringify(value).normalize(form));

/** The verdicts of the evaluator and of an index that has split, with either side in either form. */
function verdictsOn(pattern, document) {
  const verdicts = new Set();
  for (const patternForm of ['NFC', 'NFD']) {
    const filter = parseFilter(inForm(patternForm, pattern));
    const index = new FilterIndex();
    for (let rule = 0; rule < 20; rule++) index.add(rule, filter);
    for (const documentForm of ['NFC', 'NFD']) {
      const found = [];
      index.match(inForm(documentForm, document), found);
      verdicts.add(found.length > 0).add(passes(filter, inForm(documentForm, document)));
    }
  }
  return [...verdicts];
}

test.each([
  ['Córdoba', 'Córdoba', true],
  ['Córdoba', 'Cordoba', false],
  ['서울', '서울', true],
  [{ prefix: 'Có' }, 'Córdoba', true],
  [{ prefix: 'Co' }, 'Córdoba', false],
  [{ suffix: 'tá' }, 'Bogotá', true],
  [{ prefix: { 'equals-ignore-case': 'CÓ' } }, 'córdoba', true],
  [{ 'equals-ignore-case': 'CÓRDOBA' }, 'Córdoba', true],
  [{ 'equals-ignore-case': 'ΐ'.toUpperCase() }, 'ΐ', true],
  [{ wildcard: '*ó*a' }, 'Córdoba', true],
  [{ wildcard: 'Co*' }, 'Córdoba', false],
  [{ wildcard: 'Córdoba' }, 'Córdoba', true],
  [{ 'none-of': ['Córdoba'] }, 'Córdoba', false],
  [{ 'anything-but': 'Córdoba' }, 'Córdoba', false],
  [{ 'anything-but': { suffix: ['tá'] } }, 'Bogotá', false],
])('%j on %j is %s in every Unicode form', (entry, value, verdict) => {
  expect(verdictsOn({ a: [entry] }, { a: value })).toEqual([verdict]);
  expect(verdictsOn({ a: [entry] }, { a: [value] })).toEqual([verdict]);
  expect(verdictsOn({ a: { b: [entry] } }, { a: [{ b: value }] })).toEqual([verdict]);
});

test('a key is found in either form', () => {
  const pattern = { event: { país: { región: [{ 'none-of': ['x'] }] } } };
  expect(verdictsOn(pattern, { event: { país: { región: 'x' } } })).toEqual([false]);
  expect(verdictsOn(pattern, { event: { país: [{ región: 'x' }] } })).toEqual([false]);
  expect(fieldPaths(parseFilter(inForm('NFD', { tags: { país: ['x'] } })))).toEqual([['tags', 'país']]);
});

test('the short cut skips nothing that composing would change', () => {
  const changed = [];
  for (let code = 0; code <= 0xffff; code++) {
    const text = `e${String.fromCharCode(code)}`;
    if (composed(text) !== text.normalize()) changed.push(code);
  }
  expect(changed).toEqual([]);
});
