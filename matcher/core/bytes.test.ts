import fc from 'fast-check';
import { expect, test } from 'vitest';
import { toSubjectKey } from '../../shared/subject.ts';
import { ByteReader, ByteWriter } from './bytes.ts';
import { TextPool } from './events/text-pool.ts';

const VALUES = {
  byte: fc.nat(255),
  unsigned: fc.oneof(fc.maxSafeNat(), fc.constantFrom(127, 128, 2 ** 31 - 1, 2 ** 31, 2 ** 32, 2 ** 53 - 1)),
  signed: fc.oneof(fc.integer(), fc.integer({ min: -(2 ** 52), max: 2 ** 52 - 1 })),
  double: fc.double(),
  text: fc.string({ unit: 'grapheme' }),
  subject: fc
    .oneof(fc.stringMatching(/^\+?\d{1,17}$/), fc.constantFrom('+999999999999999', '0', '浙-1'))
    .map(toSubjectKey),
};

test('reads back whatever was written, as the buffer grows', () => {
  const value = fc.oneof(
    ...Object.entries(VALUES).map(([type, values]) => fc.tuple(fc.constant(type), values)),
  );
  const property = fc.property(fc.array(value, { maxLength: 40 }), (values) => {
    const out = new ByteWriter(1);
    for (const [type, each] of values) out[type](each);
    const input = new ByteReader(out.take());
    expect(values.map(([type]) => [type, input[type]()])).toEqual(values);
    expect(input.done).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('spells a shared text out once', () => {
  const out = new ByteWriter();
  const table = new Map();
  for (const text of ['ab', 'c', 'ab']) out.sharedText(text, table);
  const bytes = out.take();
  expect([...bytes]).toEqual([0, 2, 97, 98, 1, 1, 99, 0]);
  const input = new ByteReader(bytes);
  const known = [];
  const pool = new TextPool(String, { entries: 2, maxBytes: 8 });
  expect([0, 1, 2].map(() => input.shared(known, pool))).toEqual(['ab', 'c', 'ab']);
});

test('what was taken is not written over', () => {
  const out = new ByteWriter();
  out.unsigned(300);
  const first = out.take();
  out.unsigned(1);
  expect([[...first], [...out.take()]]).toEqual([[172, 2], [1]]);
});

test.each(['unsigned', 'double', 'text', 'subject'])('refuses %s that is cut short', (type) => {
  expect(() => new ByteReader(Buffer.from([0x85]))[type]()).toThrow('ends in the middle of a value');
});
