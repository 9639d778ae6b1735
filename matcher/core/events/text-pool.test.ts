import fc from 'fast-check';
import { expect, test } from 'vitest';
import { TextPool } from './text-pool.ts';

test('gives each text its own value, however crowded the pool', () => {
  const text = fc.string({ unit: fc.constantFrom('a', 'b', '\0', '湖'), maxLength: 5 });
  const property = fc.property(fc.array(text, { maxLength: 100, size: 'max' }), (texts) => {
    const pool = new TextPool((each) => ({ each }), { entries: 4, maxBytes: 6 });
    const get = (each) => pool.get(Buffer.from(`<${each}>`), 1, 1 + Buffer.byteLength(each)).each;
    expect(texts.map(get)).toEqual(texts);
  });
  fc.assert(property, { seed: 1 });
});

test('converts a recurring text once', () => {
  const pool = new TextPool((text) => ({ text }), { entries: 4, maxBytes: 6 });
  expect(pool.get(Buffer.from('xcell'), 1, 5)).toBe(pool.get(Buffer.from('cell'), 0, 4));
});

test('keeps its values as it grows and widens', () => {
  const pool = new TextPool((text) => ({ text }), { entries: 1000, maxBytes: 60 });
  const texts = Array.from({ length: 600 }, (_, index) => String(index).padEnd(index / 10, '-'));
  const get = (text) => pool.get(Buffer.from(text), 0, text.length);
  const values = texts.map(get);
  expect(values.map(({ text }) => text)).toEqual(texts);
  expect(texts.filter((text, index) => get(text) !== values[index])).toEqual([]);
});
