import { expect, test } from 'vitest';
import { isSameJson, mergePatch } from './merge-patch.ts';

test.each([
  ['{"a":{"b":1,"c":2}}', '{"a":{"b":null,"d":3}}', '{"a":{"c":2,"d":3}}'],
  ['{"a":[1,2]}', '{"a":[null]}', '{"a":[null]}'],
  ['{"a":"*"}', '{"a":{"b":null,"c":1}}', '{"a":{"c":1}}'],
  [
    '{"__proto__":{"a":1}}',
    '{"__proto__":{"b":2},"constructor":{}}',
    '{"__proto__":{"a":1,"b":2},"constructor":{}}',
  ],
])('%s patched with %s is %s', (before, patch, after) => {
  const target = JSON.parse(before);
  expect(JSON.stringify(mergePatch(target, JSON.parse(patch)))).toBe(after);
  expect(JSON.stringify(target)).toBe(before);
});

test('the order of keys and undefined members make no difference, and all else does', () => {
  expect(isSameJson({ a: [0], b: { c: null } }, { b: { c: null, d: undefined }, a: [-0] })).toBe(true);
  for (const other of [{ a: [2, 1] }, { a: { 0: 1, 1: 2 } }, { a: [1, 2], b: null }, { b: [1, 2] }]) {
    expect(isSameJson({ a: [1, 2] }, other)).toBe(false);
  }
});
