import { describe, expect, test } from 'vitest';
import { decodeWith } from '../../test/support/decoding.ts';
import { toWgs84 } from '../geo/crs.ts';
import { commonCountryPrefix } from './country-prefix.ts';

describe('a field', () => {
  const read = (type, json) => decodeWith({ fields: { x: type } }, `{"user": "a", "ts": 1, "x": ${json}}`);

  test.each([
    ['number', '" -1.5e3 "', { x: -1500 }],
    ['number', '""', {}],
    ['number', 'null', { x: null }],
    ['string', '460001234567890123', { x: '460001234567890123' }],
    ['string', '1.10', { x: '1.10' }],
    ['string', 'true', { x: 'true' }],
    ['boolean', '"TRUE"', { x: true }],
    ['boolean', '0', { x: false }],
    ['json', '{"a": [1, null]}', { x: { a: [1, null] } }],
  ])('of type %s reads %s', (type, json, fields) => {
    expect(read(type, json).events[0].fields).toEqual(fields);
  });

  test.each([
    ['number', '"1,5"', 'is not a number'],
    ['number', '"0x10"', 'is not a number'],
    ['number', '1e999', 'is not a number'],
    ['string', '{"isLosslessNumber": true}', 'is not text'],
    ['boolean', '"maybe"', 'is not true or false'],
    ['json', '['.repeat(70) + ']'.repeat(70), 'nested more than 64 deep'],
  ])('of type %s refuses %s', (type, json, reason) => {
    expect(read(type, json).reasons).toEqual([expect.stringContaining(reason)]);
  });

  test('is found by its key, or else by a path, and never in a prototype', () => {
    const names = ['a.b', 'c.d', 'list.1.id', 'list.length', 'constructor', '__proto__'];
    const fields = Object.fromEntries(names.map((name) => [name, 'number']));
    const record =
      '{"user": 1, "ts": 1, "a.b": 1, "a": {"b": 0}, "c": {"d": 2}, "list": [0, {"id": 3}], "__proto__": 4}';
    expect(Object.entries(decodeWith({ fields }, record).events[0].fields)).toEqual([
      ['a.b', 1],
      ['c.d', 2],
      ['list.1.id', 3],
      ['__proto__', 4],
    ]);
  });
});

describe('a subject', () => {
  test('keeps every digit', () => {
    expect(decodeWith({}, '{"ts": 1, "user": 8613900000000000001}').subjects).toEqual([
      '8613900000000000001',
    ]);
  });

  test.each([
    ['+8613800000001', 11, '13800000001'],
    ['+86 57188888888', 11, '57188888888'],
    ['+8695555', 11, '95555'],
    ['008613800000001', 11, '13800000001'],
    [8613800000001, 11, '13800000001'],
    ['86138000001', 11, '86138000001'],
    ['8612345678', [8, 10], '8612345678'],
    ['860001234567890', 11, '860001234567890'],
    ['+85261234567', 11, '+85261234567'],
  ])('%s with national length %s is %s', (user, nationalLength, subject) => {
    expect(decodeWith({ countryCode: '86', nationalLength }, { user, ts: 1 }).subjects).toEqual([subject]);
  });

  test("in tags follows the sources' prefix only if they agree", () => {
    const china = { countryCode: '86', nationalLength: [11] };
    expect(commonCountryPrefix([{}, china, { ...china, nationalLength: 11 }])).toEqual(china);
    expect(commonCountryPrefix([{}])).toEqual({});
    expect(commonCountryPrefix([china, { countryCode: '44', nationalLength: 10 }])).toBeUndefined();
  });
});

describe('a position', () => {
  test('joins the parts of a cell, and is none if one is missing', () => {
    const cellOf = (parts) =>
      decodeWith({ cell: ['lac', 'ci'] }, { user: 1, ts: 1, ...parts }).events[0].cell;
    expect([cellOf({ lac: 7, ci: ' 01' }), cellOf({ lac: 7 })]).toEqual(['7-01', null]);
  });

  test('is converted from its crs, and refused if swapped', () => {
    const read = (x, y) => decodeWith({ lon: 'x', lat: 'y', crs: 'gcj02' }, { user: 1, ts: 1, x, y });
    const [{ lon, lat }] = read('120.15', 30.25).events;
    expect([lon, lat]).toEqual(toWgs84(120.15, 30.25, 'gcj02'));
    expect(lon).toBeCloseTo(120.1453, 3);
    expect(read(30.25, 120.15).reasons).toEqual(['"y" is 120.15, which is not between -90 and 90']);
  });
});
