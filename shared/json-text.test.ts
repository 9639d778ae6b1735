import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseJsonText } from './json-text.ts';

const parse = (text) => parseJsonText(text, () => {});

test.each([
  ['{"a": 1, "a": 1}', ['a']],
  ['{"a": 1, "\\u0061": 2}', ['a']],
  ['{"a": {"b": {}, "c": []}, "a": 2}', ['a']],
  ['[0, {}, "x", {"q\\"": ["}", {"": 1, "": 2}]}]', [3, 'q"', 1, '']],
  ['{"__proto__": "\\\\", "__proto__": 2}', ['__proto__']],
])('%s repeats a key', (text, path) => {
  expect(() => parse(text)).toThrow(
    expect.objectContaining({ message: expect.stringMatching(/repeated/), path }),
  );
});

test('any JSON without a repeated key is read as it is', () => {
  expect(parse('[{"a": "a", "b": {"a": ["a", "a"]}}, {"a": 1}]')).toHaveLength(2);
  const isRead = (text) => void expect(parse(text)).toEqual(JSON.parse(text));
  fc.assert(fc.property(fc.json(), isRead), { seed: 1, numRuns: 500 });
});

test('numbers that parsing may change are shown as they are written', () => {
  const seen = [];
  parseJsonText(
    '{"a": [1, true, -2.50, 1E+3, "4e4", 0.12345678901234567], "b": 12345678901234567}',
    (written, path) => seen.push([written, ...path]),
  );
  expect(seen).toEqual([
    ['1E+3', 'a', 3],
    ['12345678901234567', 'b'],
  ]);
});
