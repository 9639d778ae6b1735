import { expect, test } from 'vitest';
import { toConditions, toPattern } from './conditions.ts';

const FIELDS = [
  { root: 'tags', name: 'age', type: 'number' },
  { root: 'tags', name: '__proto__', type: 'string' },
  { root: 'event', name: 'rat', type: 'string' },
  { root: 'event', name: 'answered', type: 'boolean' },
];

test.each([
  '{"tags":{"age":[{"numeric":[">=",18,"<",35]}]},"event":{"rat":["4G","5G"]}}',
  '{"tags":{"age":[{"numeric":["<",0]}],"__proto__":[{"prefix":"a"}]}}',
  '{"event":{"answered":[false],"rat":[{"none-of":["3G"]}]},"tags":{"age":[{"exists":true}]}}',
])('the form gives back %s', (text) => {
  expect(JSON.stringify(toPattern(toConditions(JSON.parse(text), FIELDS)))).toBe(text);
});

test.each([
  { tags: { age: [{ numeric: ['>', 18] }] } },
  { tags: { age: [1, { numeric: ['<', 0] }] } },
  { tags: { unknown: [1] } },
  { event: { rat: ['a, b'] } },
  { event: { rat: [' padded'] } },
  { $or: [{ event: { rat: ['4G'] } }, { event: { answered: [true] } }] },
])('the form does not pretend to show %j', (pattern) => {
  expect(toConditions(pattern, FIELDS)).toBeUndefined();
});
