import { readFileSync } from 'node:fs';
import { BlockList, isIP } from 'node:net';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { hasTestData, testData } from '../../test/support/shared-data.ts';
import { LazyObject, passes } from './evaluate.ts';
import { allOf, fieldPaths } from './filter.ts';
import { testFilterLine } from './filter-case.ts';
import { addressBits } from './ip-address.ts';
import { parseFilter } from './parse-pattern.ts';

const matches = (pattern, document) => passes(parseFilter(pattern), document);
const MISSING = undefined;

test.skipIf(!hasTestData)('gives the answers that AWS gave', () => {
  const lines = readFileSync(testData('filter-cases.jsonl'), 'utf8').trim().split('\n');
  expect(lines.length).toBeGreaterThan(0);
  for (const line of lines) {
    const { name, answer } = JSON.parse(line);
    expect(testFilterLine(line).split(':')[0], name).toBe(answer);
  }
});

test.each([
  [
    ['a', 1, true],
    ['a', 1, true, ['b', 'a'], [[[1]]]],
    ['A', '1', 'true', null, [], { a: 'a' }, MISSING],
  ],
  [[null], [null, [null]], ['', 'null', 0, false, [], {}, MISSING]],
  [[''], [''], [null, MISSING]],
  [[0], [0, -0], ['0', false]],
  [[{ exists: true }], [null, '', 0, false, [1]], [[], [[]], {}, { a: 1 }, [{ a: 1 }], MISSING]],
  [[{ exists: false }], [MISSING, [], {}, { a: 1 }], [null, '', [null]]],
  [['a', { exists: false }], ['a', MISSING], ['b']],
  [[{ prefix: '' }], ['', 'a'], [1, null, MISSING]],
  [[{ prefix: '12' }], ['12', '123'], ['1', 123]],
  [[{ suffix: '.png' }], ['a.png'], ['a.PNG', '.png.']],
  [[{ prefix: { 'equals-ignore-case': 'οδος' } }], ['ΟΔΟΣ', 'Οδοσα'], ['οδο']],
  [[{ suffix: { 'equals-ignore-case': '.Png' } }], ['a.PNG'], ['png']],
  [[{ 'equals-ignore-case': 'éa' }], ['ÉA', ['x', 'Éa']], ['ea', 'éab']],
  [[{ numeric: ['>', 0, '<=', 5] }], [5e-324, 5, [9, 3]], [0, -0, 5.000000000000001, '3', null, [-1, 9]]],
  [[{ numeric: ['<', -1] }], [-1.0000000000000002, -1e300], [-1, 0]],
  [[{ numeric: ['<', 0] }], [-5e-324], [0, -0]],
  [[{ numeric: ['=', 3.018e2] }], [301.8], [301.80001]],
  [[{ wildcard: '*' }], ['', 'a\nb'], [1, MISSING]],
  [[{ wildcard: '' }], [''], ['a']],
  [[{ wildcard: 'ab*ba' }], ['abba', 'ab.ba'], ['aba']],
  [[{ wildcard: String.raw`a\**\\` }], ['a*\\', 'a*b\\'], ['ab\\']],
  [[{ wildcard: 'a.?' }], ['a.?'], ['ab', 'a.b']],
  [
    [{ cidr: '10.0.0.77/24' }],
    ['10.0.0.0', '10.0.0.255'],
    ['10.0.1.0', '10.0.0.256', 'x', '::ffff:10.0.0.1'],
  ],
  [[{ cidr: '0.0.0.0/0' }], ['1.2.3.4'], ['::1', '']],
  [[{ cidr: '2001:db8::/33' }], ['2001:DB8:7fff::1'], ['2001:db8:8000::', '32.1.13.184']],
  [[{ 'anything-but': 'a' }], ['b', 1, null, ['a', 'b']], ['a', ['a'], [], {}, MISSING]],
  [[{ 'anything-but': [1, 2] }], [3, '1', null], [1, [1, 2], MISSING]],
  [[{ 'anything-but': { suffix: ['a', 'b'] } }], ['ac', 1], ['ca', 'cb', MISSING]],
  [[{ 'anything-but': { 'equals-ignore-case': ['a', ''] } }], ['b'], ['A', '']],
  [[{ 'anything-but': { wildcard: '' } }], ['a'], ['']],
  [[{ 'none-of': ['a', 1, null] }], ['b', ['b', 2], [], {}, MISSING], ['a', null, ['b', 'a'], [[1]]]],
])('%j', (tests, passing, failing) => {
  for (const x of passing) expect(matches({ x: tests }, { x }), JSON.stringify(x)).toBe(true);
  for (const x of failing) expect(matches({ x: tests }, { x }), JSON.stringify(x)).toBe(false);
});

test('$or nests, and joins the fields beside it', () => {
  const pattern = {
    a: [1],
    $or: [{ b: [1] }, { c: [1], d: { $or: [{ e: [1] }, { f: [{ exists: false }] }] } }],
  };
  expect(matches(pattern, { a: 1, b: 1 })).toBe(true);
  expect(matches(pattern, { a: 1, c: 1 })).toBe(true);
  expect(matches(pattern, { a: 1, c: 1, d: { f: 1 } })).toBe(false);
  expect(matches(pattern, { b: 1 })).toBe(false);
});

test('a $or that lists no patterns is a field', () => {
  expect(matches({ $or: ['a', { prefix: 'b' }] }, { $or: 'bc' })).toBe(true);
  expect(matches({ $or: { a: [1] } }, { $or: { a: 1 } })).toBe(true);
});

test('dots join keys on both sides', () => {
  const spellings = (v) => [{ a: { b: { c: v } } }, { 'a.b': { c: v } }, { a: { 'b.c': v } }, { 'a.b.c': v }];
  for (const pattern of spellings([1])) {
    for (const document of spellings(1)) expect(matches(pattern, document)).toBe(true);
    expect(matches(pattern, { a: { b: { c: 2 } }, 'a.b.c': 1 })).toBe(true);
    expect(matches(pattern, { a: { 'b.c': { c: 1 } } })).toBe(false);
  }
});

test('a path that is written both dotted and nested keeps both of its lists', () => {
  const pattern = { 'a.b': [{ prefix: 'x' }], a: { b: [{ suffix: 'y' }] } };
  expect(['xy', 'x', 'y'].filter((b) => matches(pattern, { a: { b } }))).toEqual(['xy']);
});

test('a value that is copied from a table with its spaces finds the tag, which has lost them', () => {
  const document = { tags: { role: 'staff' }, event: { role: 'staff' } };
  const passesOn = (root, entry) => matches({ [root]: { role: [entry] } }, document);
  expect(passesOn('tags', 'staff ')).toBe(true);
  expect(passesOn('tags', { 'equals-ignore-case': ' Staff' })).toBe(true);
  expect(passesOn('tags', { 'none-of': ['staff\u00a0'] })).toBe(false);
  expect(passesOn('tags', { 'anything-but': 'staff ' })).toBe(false);
  expect(passesOn('tags', { prefix: 'staff ' })).toBe(false);
  expect(passesOn('event', 'staff ')).toBe(false);
});

test('what every object inherits is no field, and may be one', () => {
  for (const key of ['__proto__', 'constructor', 'toString']) {
    expect(matches({ [key]: [{ exists: true }] }, {})).toBe(false);
    expect(matches({ [key]: [1] }, JSON.parse(`{"${key}": 1}`))).toBe(true);
  }
  expect(matches({ 'constructor.name': ['Object'] }, {})).toBe(false);
  expect(matches({ '__proto__.__proto__': [null] }, {})).toBe(false);
  expect(matches({ 'a.length': [1] }, { a: 'x' })).toBe(false);
});

test('reads a lazy document only as far as it must', () => {
  const asked = [];
  class Tags extends LazyObject {
    field(name) {
      asked.push(name);
      return name === 'plan.name' ? ['gold', 'family'] : undefined;
    }
  }
  expect(matches({ tags: { plan: { name: ['gold'] } } }, { tags: new Tags() })).toBe(true);
  asked.length = 0;
  expect(matches({ fence: ['a'], tags: { age: [1] } }, { fence: 'b', tags: new Tags() })).toBe(false);
  expect(asked).toEqual([]);
});

test('survives arrays nested to any depth', () => {
  const nested = (core) => JSON.parse(`${'['.repeat(50_000)}${core}${']'.repeat(50_000)}`);
  expect(matches({ a: [1] }, { a: nested('1') })).toBe(true);
  expect(matches({ a: { b: [1] } }, { a: nested('{"b": 1}') })).toBe(true);
});

describe('arrays of objects', () => {
  const staff = { p: [[{ first: 'Anna', last: 'Smith' }], { first: 'Peter', last: 'Jones', car: 'red' }] };

  test.each([
    [{ p: { first: ['Anna'], last: ['Smith'] } }, true],
    [{ p: { first: ['Anna'], last: ['Jones'] } }, false],
    [{ 'p.first': ['Anna'], $or: [{ 'p.last': ['Jones'] }, { q: [1] }] }, false],
    [{ p: { car: [{ exists: false }] } }, false],
    [{ p: { car: [{ 'none-of': ['red'] }] } }, false],
    [{ p: { first: ['Anna'], car: [{ exists: false }] } }, true],
    [{ p: { first: ['Peter'], car: [{ exists: false }] } }, false],
  ])('%j is %s', (pattern, expected) => expect(matches(pattern, staff)).toBe(expected));

  test('joined filters each choose their own element', () => {
    expect(passes(allOf([{ 'p.first': ['Anna'] }, { 'p.last': ['Jones'] }].map(parseFilter)), staff)).toBe(
      true,
    );
  });
});

test('allOf needs every filter, and fieldPaths lists each path once', () => {
  const filter = allOf([{ 'a.b': [1] }, { $or: [{ a: { b: [1] } }, { c: [2] }], d: [3] }].map(parseFilter));
  expect(passes(filter, { a: { b: 1 }, d: 3 })).toBe(true);
  expect(passes(filter, { c: 2, d: 3 })).toBe(false);
  expect(passes(allOf([]), {})).toBe(true);
  expect(fieldPaths(filter)).toEqual([['a', 'b'], ['c'], ['d']]);
});

test('a wildcard agrees with a regular expression', () => {
  const text = (letters, maxLength) =>
    fc.string({ unit: fc.constantFrom(...letters), maxLength, size: 'max' });
  const property = fc.property(text('aab*', 9), text('aab', 14), (stars, x) => {
    const wildcard = stars.replace(/\*+/g, '*');
    expect(matches({ x: [{ wildcard }] }, { x })).toBe(
      new RegExp(`^${wildcard.replaceAll('*', '.*')}$`).test(x),
    );
  });
  fc.assert(property, { seed: 1, numRuns: 5000 });
});

test('a wildcard that would make a backtracking matcher run for ever ends', () => {
  const x = 'a'.repeat(1_000_000);
  expect(matches({ x: [{ wildcard: `${'*a'.repeat(500)}*b*` }] }, { x })).toBe(false);
  expect(matches({ x: [{ wildcard: `*${'a'.repeat(50_000)}b${'a'.repeat(50_000)}*` }] }, { x })).toBe(false);
});

test("addresses and blocks agree with Node's", () => {
  const blocks = fc.property(fc.ipV6(), fc.ipV6(), fc.nat(12), (base, x, bits) => {
    const list = new BlockList();
    list.addSubnet(base, bits, 'ipv6');
    expect(matches({ x: [{ cidr: `${base}/${bits}` }] }, { x })).toBe(list.check(x, 'ipv6'));
    expect(matches({ x: [{ cidr: `${x}/128` }] }, { x })).toBe(true);
  });
  fc.assert(blocks, { seed: 2, numRuns: 500 });

  const parts = fc.array(fc.constantFrom('1:', 'ab:', ':', '::', 'f', '1.2.3.4', '1:2:3:'), { maxLength: 7 });
  const validity = fc.property(parts, (list) => {
    const text = list.join('').replaceAll('41.', '4.');
    expect(addressBits(text) !== undefined, text).toBe(isIP(text) !== 0);
  });
  fc.assert(validity, { seed: 3, numRuns: 5000 });
});
