import fc from 'fast-check';
import { expect, it } from 'vitest';
import { hashSubject } from '../subject.ts';
import { KeyIndexBuilder } from './key-index.ts';

it('answers as a Map does', () => {
  const text = fc.string({ unit: fc.constantFrom('a', 'b', '\0', 'þ', 'ÿ', '浙', '\ud83d'), maxLength: 4 });
  const hex = fc
    .string({ unit: fc.constantFrom('0', 'f', 'F', 'g'), maxLength: 3 })
    .map((end) => '9'.repeat(15) + end);
  const keys = fc.array(fc.oneof(fc.nat(50), fc.maxSafeNat(), text, hex), { size: 'large' });
  const property = fc.property(keys, keys, (added, asked) => {
    const builder = new KeyIndexBuilder(added.length);
    const rows = new Map([...new Set(added)].map((key, row) => [key, row]));
    expect(added.map((key) => builder.add(key))).toEqual(added.map((key) => rows.get(key)));
    const index = builder.finish();
    const all = [...added, ...asked];
    expect(all.map((key) => index.rowOf(key))).toEqual(all.map((key) => rows.get(key) ?? -1));
    expect([...rows.values()].map((row) => index.keyAt(row))).toEqual([...rows.keys()]);
    expect([...rows.values()].map((row) => index.hashAt(row))).toEqual([...rows.keys()].map(hashSubject));

    const copier = new KeyIndexBuilder(added.length);
    for (const row of rows.values()) copier.copy(index, row);
    expect(copier.finish().arrays).toEqual(index.arrays);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

it('keeps a hash in half its length', () => {
  const builder = new KeyIndexBuilder(2);
  for (const key of ['ab'.repeat(16), 'AB'.repeat(16)]) builder.add(key);
  expect(builder.finish().arrays.text).toHaveLength(32);
});

it('tells apart texts that have one hash', () => {
  expect(hashSubject('declinate')).toBe(hashSubject('macallums'));
  const builder = new KeyIndexBuilder(1);
  builder.add('declinate');
  expect(builder.finish().rowOf('macallums')).toBe(-1);
});
