import { expect, test } from 'vitest';
import { InputError } from '../input-error.ts';
import { testFilterLine } from './filter-case.ts';
import { parseFilter } from './parse-pattern.ts';

function refusal(pattern) {
  try {
    parseFilter(pattern);
  } catch (error) {
    if (error instanceof InputError) return error;
    throw error;
  }
  throw new Error('The pattern was accepted');
}

test.each([
  [null, []],
  [[], []],
  ['{}', []],
  [{}, []],
  [{ a: {} }, ['a']],
  [{ a: [] }, ['a']],
  [{ a: null }, ['a']],
  [{ a: [[1]] }, ['a', 0]],
  [{ a: [{}] }, ['a', 0]],
  [{ a: [1, Infinity] }, ['a', 1]],
  [{ a: [{ prefix: 'a', suffix: 'b' }] }, ['a', 0]],
  [{ a: [{ constructor: 1 }] }, ['a', 0, 'constructor']],
  [{ $or: [] }, ['$or']],
  [{ $or: [{ a: [1] }] }, ['$or']],
  [{ $or: [{ a: [1] }, 1] }, ['$or', 1]],
  [{ $or: [{ a: [1] }, {}] }, ['$or', 1]],
  [{ $or: [{ a: [1] }, { prefix: ['a'] }] }, ['$or', 1, 'prefix']],
  [{ 'a.b': { c: [1, { numeric: ['>', '1'] }] } }, ['a.b', 'c', 1, 'numeric', 1]],
])('refuses %j at %j', (pattern, path) => expect(refusal(pattern).path).toEqual(path));

const BAD_OPERANDS = {
  prefix: [1, null, ['a'], {}, { prefix: 'a' }, { 'equals-ignore-case': 1 }, { 'equals-ignore-case': ['a'] }],
  'equals-ignore-case': [1, ['a']],
  wildcard: [['a'], 'a**b', 'a\\', '\\a'],
  exists: ['true', 1, null, [true]],
  cidr: ['10.0.0.0', '10.0.0.0/33', '10.0.0/8', '10.0.0.0/', '10.0.0.0/8/8', '::/129', '1::2::3/8', 1],
  numeric: [
    [],
    ['>'],
    ['!=', 1],
    [1, '>'],
    ['<', 5, '>', 0],
    ['=', 1, '<', 2],
    ['>', 0, '=', 2],
    ['>', 2, '<', 1],
  ],
  'anything-but': [
    ...[null, true, [], [null], ['a', 1], [['a']], {}, { numeric: ['>', 1] }, { prefix: 'a', suffix: 'b' }],
    ...[{ prefix: '' }, { prefix: ['a', ''] }, { prefix: [] }, { prefix: { 'equals-ignore-case': 'a' } }],
    ...[{ 'equals-ignore-case': [1] }, { wildcard: '**' }, { wildcard: 1 }],
  ],
  'none-of': ['a', [], [{ prefix: 'a' }], [['a']]],
};

test.each(Object.entries(BAD_OPERANDS))('refuses bad operands of %s', (name, operands) => {
  for (const operand of operands) {
    expect(refusal({ a: [{ [name]: operand }] }).path.slice(0, 3)).toEqual(['a', 0, name]);
  }
});

test('refuses what is past a limit, and takes what is at it', () => {
  const fields = (count, value) =>
    Object.fromEntries(Array.from({ length: count }, (_, i) => [`f${i}`, value]));
  const tenWays = { $or: Array.from({ length: 10 }, (_, i) => ({ a: [i] })) };
  const deep = JSON.parse(`${'{"a":'.repeat(50_000)}[1]${'}'.repeat(50_000)}`);

  expect(refusal(deep).message).toMatch(/32 levels/);
  expect(refusal({ ['a.'.repeat(16)]: [1] }).message).toMatch(/16 keys/);
  expect(refusal({ ['a'.repeat(1025)]: [1] }).message).toMatch(/1024 characters in a path/);
  expect(refusal({ a: new Array(1_000_000).fill(1) }).message).toMatch(/20000 values/);
  expect(refusal({ a: ['x'.repeat(500_001)] }).message).toMatch(/500000 characters/);
  expect(refusal(fields(1001, [1])).message).toMatch(/1000 fields/);
  expect(refusal(fields(4, tenWays)).message).toMatch(/1000 combinations/);
  expect(refusal({ ...fields(30, [1]), ...fields(3, tenWays) }).message).toMatch(/20000 fields over/);
  expect(parseFilter(fields(1000, [1])).patterns).toHaveLength(1);
  expect(parseFilter(fields(3, tenWays)).patterns).toHaveLength(1);
});

test('a bad case is answered in one line', () => {
  const lines = [
    '{"filter":',
    '[]',
    '{"filter": {"a": [1]}}',
    '{"filter": {"a\\nb": [{"x\\ny": 1}]}, "document": {}}',
  ];
  for (const line of lines) expect(testFilterLine(line)).toMatch(/^invalid: .+$/);
});
