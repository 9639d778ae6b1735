import fc from 'fast-check';

// A small alphabet, so that pieces overlap, nest and repeat. It has letters whose capitals are longer, both forms of
// "é", characters of two code units, and the signs of wildcards and regular expressions.
const LETTERS = [...'aaabbbcAß.|\n中😀😁*\\', '\u00e9', 'e\u0301', 'SS'];

const list = (item, minLength, maxLength) => fc.noBias(fc.array(item, { minLength, maxLength, size: 'max' }));
const textOf = (minLength, maxLength) =>
  list(fc.constantFrom(...LETTERS), minLength, maxLength).map((letters) => letters.join(''));
const word = fc.oneof(
  textOf(2, 3),
  textOf(2, 3),
  textOf(3, 4),
  textOf(2, 2).map((end) => `${'ab'.repeat(20)}${end}`),
);
const end = fc.oneof(fc.constant(''), fc.constant(''), textOf(1, 2));
const wildcard = fc.tuple(end, list(word, 1, 3), end).map((pieces) =>
  pieces
    .flat()
    .map((piece) => piece.replace(/[*\\]/g, '\\$&'))
    .join('*'),
);
const number = fc.noBias(fc.integer({ min: -200, max: 200 })).map((twice) => twice / 2);
const byte = fc.noBias(fc.nat(255));

const OPERATORS = {
  wildcard: fc.record({ wildcard }),
  prefix: fc.record({ prefix: fc.oneof(word, fc.record({ 'equals-ignore-case': word })) }),
  suffix: fc.record({ suffix: fc.oneof(word, fc.record({ 'equals-ignore-case': word })) }),
  caseless: fc.record({ 'equals-ignore-case': word }),
  numeric: fc.oneof(
    fc.record({ numeric: fc.tuple(fc.constant('='), number) }),
    fc.constantFrom({ numeric: ['<', -95] }, { numeric: ['>=', 95] }),
    fc
      .tuple(fc.constantFrom('>', '>='), number, fc.constantFrom('<', '<='), fc.constantFrom(0.5, 1, 8))
      .map(([above, min, below, width]) => ({ numeric: [above, min, below, min + width] })),
  ),
  cidr: fc
    .tuple(byte, fc.constantFrom(20, 22, 24))
    .map(([third, bits]) => ({ cidr: `10.0.${third}.0/${bits}` })),
};

export const shortTest = fc.oneof(...Object.values(OPERATORS), word);

/** A field's list, long enough to be looked up and not tried entry by entry. */
export const longList = fc.oneof(
  ...Object.values(OPERATORS).map((operator) => list(operator, 9, 60)),
  list(OPERATORS.wildcard, 60, 200),
  list(shortTest, 9, 80),
  list(wildcard, 9, 60).map((wildcards) => [{ 'anything-but': { wildcard: wildcards } }]),
  list(word, 9, 60).map((words) => [{ 'anything-but': { prefix: words } }]),
  list(shortTest, 9, 20).map((tests) => [...tests, { exists: false }]),
  list(OPERATORS.numeric, 9, 20).map((tests) => [...tests, { 'anything-but': { suffix: 'a' } }]),
);

export const longListText = fc.oneof(
  textOf(0, 3),
  textOf(4, 12),
  list(word, 2, 4).map((words) => words.join('')),
  byte.map((third) => `10.0.${third}.7`),
);
export const longListNumber = number;
export const longListValue = fc.oneof(longListText, longListText, number);
