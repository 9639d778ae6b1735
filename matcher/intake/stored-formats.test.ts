import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { decodeLaneMark, encodeLaneMark } from '../../shared/sources/lane-mark.ts';
import { ChunkWriter, decodeChunk, forEachPrint, printOf } from './overlap/prints.ts';

const golden = (name) => readFileSync(new URL(`../../test/golden/${name}`, import.meta.url));

const MARK = {
  sourceSerial: 3,
  topic: 'feed',
  partition: 1,
  epoch: 1_000_004,
  nextOffset: 9,
  trail: [
    [0, 0, 6],
    [2, 4, 9],
  ],
  startOffset: 0,
  newestMs: 1_030_000,
  lastEventAtMs: 5,
  emptyAtMs: null,
  overlap: { floorMs: 0, fromMs: 1000, untilMs: 121_000 },
  hasLeft: true,
};
const HEADER = { kind: 'taken', topic: 'feed', partition: 1, epoch: 4, priorMs: -1 };
const RECORDS = [
  [7, 1_800_000_000_000, '{"user":"ann"}'],
  [9, 1_799_999_999_000, ''],
  [10, 1_800_000_000_500, 'x'],
];

function printOfText(text, padding = '') {
  const bytes = Buffer.from(padding + text + padding);
  return printOf({ bytes, valueStart: padding.length, valueEnd: bytes.length - padding.length });
}

test('a mark is stored as its sample is, and a newer one is refused', () => {
  const stored = golden('lane-mark/v2');
  expect(decodeLaneMark(stored)).toEqual(MARK);
  expect(encodeLaneMark(MARK).value).toBe(String(stored));
  expect(() => decodeLaneMark(Buffer.from('{"v":3}'))).toThrow('progress record has format version 3');
});

test('prints are made and stored as their sample is, and a newer chunk is refused', () => {
  const entries = RECORDS.map(([offset, timeMs, text]) => [offset, timeMs, printOfText(text)]);
  const writer = new ChunkWriter();
  for (const entry of entries) writer.add(...entry);
  const stored = golden('prints/v1');
  expect(writer.seal(HEADER)).toEqual(stored);

  const chunk = decodeChunk(stored);
  const read = [];
  forEachPrint(chunk, (...entry) => read.push(entry));
  expect(chunk).toMatchObject({ ...HEADER, count: 3, newestMs: 1_800_000_000_500 });
  expect(read).toEqual(entries);
  expect(() => decodeChunk(stored.fill(2, 0, 1))).toThrow('chunk of prints has format version 2');
});

test('a print depends on all of the value, and on nothing around it', () => {
  expect(printOfText('{"user":"ann"}', 'abc')).toBe(printOfText('{"user":"ann"}'));
  // So many alike values would share some prints if only 32 bits of them counted.
  const values = Array.from(
    { length: 300_000 },
    (_, n) => `{"msisdn":1380000${n % 1000},"ts":${Math.floor(n / 1000)}}`,
  );
  values.push('', '\0', '\0\0', '\0\0\0\0');
  expect(new Set(values.map((value) => printOfText(value))).size).toBe(values.length);
});
