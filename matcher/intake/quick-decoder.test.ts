import fc from 'fast-check';
import { expect, test } from 'vitest';
import { sourceBody } from '../../shared/model/source.ts';
import { compileRecordDecoder } from '../../shared/sources/record-decoder.ts';
import { QuickDecoder } from './quick-decoder.ts';

const base = { topics: ['t'], subject: 'id', time: 'ts', timeFormat: 'epoch-ms' };
const fields = { s: 'string', n: 'number', b: 'boolean', j: 'json' };
const SOURCES = [
  { ...base, cell: 'c', fields },
  { ...base, cell: ['c', 'd'], timeFormat: 'epoch-s', fields: { id: 'string', ts: 'number' } },
  { ...base, lon: 'n', lat: 'd', countryCode: '86', nationalLength: 4, fields },
  { ...base, countryCode: '86', nationalLength: [4, 5, 7] },
  { ...base, timeFormat: 'yyyyMMdd', timeZone: 'Asia/Shanghai' },
].map((body) => sourceBody.parse(body));

const USUAL = {
  id: '"0571"',
  ts: '20260501',
  c: '"a-1"',
  d: '7',
  s: '"4G"',
  n: '12.50',
  b: 'true',
  j: '1',
  other: 'null',
};
const ODD = [
  '0',
  '-0',
  '-5',
  '007',
  '1.',
  '.5',
  '1.0',
  '1e3',
  '8612345678901234567',
  '861234',
  '200',
  'null',
  'false',
  'nul',
  '""',
  '" x "',
  '"12"',
  '"+861234"',
  '"西湖"',
  '"a\\"b"',
  '"a\tb"',
  '"\u007f"',
  '[1]',
  '"NULL"',
  '"-"',
  '"7.0"',
  '"7.00"',
  '"4.6E+14"',
  '"4E+14"',
  '"0000000000"',
  '"01234"',
  '"(12) 34"',
  '-1',
  '860123',
  '8601234',
  '8612',
  '{"id":2}',
  `"${'x'.repeat(300)}"`,
  `1${'0'.repeat(400)}`,
];

const member = fc
  .tuple(fc.constantFrom(...Object.keys(USUAL)), fc.option(fc.constantFrom(...ODD), { freq: 2 }))
  .map(([key, value]) => [key, value ?? USUAL[key]]);

/** A good record with a few members added or overridden, respaced, and sometimes a byte damaged. */
const record = fc
  .record({
    usual: fc.shuffledSubarray(Object.entries(USUAL), { minLength: 8 }),
    extra: fc.array(member, { maxLength: 2 }),
    space: fc.constantFrom('', '', ' '),
    ending: fc.constantFrom('', '', '', '\r\n', ',', '\n{}'),
    damage: fc.option(fc.tuple(fc.nat(), fc.nat(255)), { freq: 2 }),
  })
  .map(({ usual, extra, space, ending, damage }) => {
    const members = [...usual, ...extra].map(([key, value]) => `"${key}":${space}${value}`);
    const bytes = Buffer.from(`{${space}${members.join(`,${space}`)}${space}}${ending}`);
    if (damage !== null) bytes[damage[0] % bytes.length] = damage[1];
    return bytes;
  });

// Through JSON, so that 12.50 is 12.5 and -0 is 0, as they are for filters and in matches.
const comparable = ({ subject, timeMs, cell, lon, lat, fieldsJson }) => ({
  subject,
  timeMs,
  cell,
  lon,
  lat,
  fields: JSON.stringify(JSON.parse(fieldsJson)),
});

test.each(SOURCES)('gives what the general decoder gives, or declines (%#)', (source) => {
  const quick = QuickDecoder.of(source);
  const general = compileRecordDecoder(source);
  let taken = 0;
  const property = fc.property(record, (bytes) => {
    // Between neighbours that would complete or spoil it, if the decoder looked at them.
    const event = quick.decode(
      Buffer.concat([Buffer.from('{"'), bytes, Buffer.from('0"}')]),
      2,
      2 + bytes.length,
    );
    if (event === undefined) return;
    taken++;
    const outcomes = [];
    general(bytes, {
      accept: (each) => outcomes.push(comparable(each)),
      reject: (reason) => outcomes.push(reason),
    });
    expect([comparable(event)], String(bytes)).toEqual(outcomes);
  });
  fc.assert(property, { seed: 1, numRuns: 5000 });
  expect(taken).toBeGreaterThan(500);
});
