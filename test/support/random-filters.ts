import fc from 'fast-check';

// Few keys and values, so that random patterns and documents often meet.
const key = fc.constantFrom('a', 'a', 'b', 'b', 'c', 'a.b');
const text = fc.constantFrom('', 'x', 'X', 'xy', 'yx', 'xyx', '10.0.0.1');
const number = fc.constantFrom(0, 1, 2, 3, -1, 1.5, 2 ** 30, -(2 ** 31), 1e12);
const list = (item, minLength, maxLength) => fc.array(item, { minLength, maxLength });
const object = (entry, maxLength) => list(entry, 1, maxLength).map(Object.fromEntries);

export const anyScalar = fc.oneof(text, number, fc.constantFrom(null, true, 1, 'x'));

const operator = fc.oneof(
  fc.record({ prefix: text }),
  fc.record({ suffix: fc.oneof(text, fc.record({ 'equals-ignore-case': text })) }),
  fc.record({ 'equals-ignore-case': text }),
  fc.record({ wildcard: fc.constantFrom('*', 'x*', '*yx', 'x*x', '*y*', 'xy') }),
  fc.record({ cidr: fc.constantFrom('10.0.0.0/8', '10.0.1.0/24') }),
  fc.record({ numeric: fc.tuple(fc.constantFrom('<', '<=', '=', '>=', '>'), number) }),
  fc.tuple(number, number).map(([min, width]) => ({ numeric: ['>=', min, '<', min + Math.abs(width) + 1] })),
  fc.record({ exists: fc.boolean() }),
  fc.record({ 'anything-but': fc.oneof(text, list(number, 1, 2), fc.constant({ prefix: 'x' })) }),
  fc.record({ 'none-of': list(anyScalar, 1, 2) }),
);

function patternTo(depth) {
  const field = fc.tuple(
    key,
    fc.oneof(list(anyScalar, 1, 5), list(fc.oneof(operator, operator, anyScalar), 1, 2)),
  );
  if (depth === 0) return object(field, 2);
  const inner = patternTo(depth - 1);
  return object(
    fc.oneof(field, field, fc.tuple(key, inner), fc.tuple(fc.constant('$or'), list(inner, 2, 2))),
    3,
  );
}

function documentTo(depth) {
  const leaf = fc.oneof(anyScalar, anyScalar, list(fc.oneof(anyScalar, list(anyScalar, 0, 2)), 0, 3));
  if (depth === 0) return object(fc.tuple(key, leaf), 4);
  const inner = documentTo(depth - 1);
  return object(fc.tuple(key, fc.oneof(leaf, leaf, inner, list(inner, 1, 2))), 5);
}

export const anyPattern = patternTo(2);
export const anyDocument = documentTo(2);
