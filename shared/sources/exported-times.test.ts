import { describe, expect, test } from 'vitest';
import { checkTimeFormat, compileTimeFormat } from './time-format.ts';

const read = (text, format = 'iso', zone = 'Asia/Tokyo') =>
  new Date(compileTimeFormat(format, zone)(text)).toISOString();

describe('a time as programs print it', () => {
  test.each([
    ['2025-03-04 20:00:00.000000001 +0900 JST m=+0.004', 'iso'],
    ['2025-03-04 15:00:00 +0400 +04', 'iso'],
    ['Tue Mar 04 11:00:00 UTC 2025', 'iso'],
    ['Tue Mar 04 12:00:00 CET 2025', 'iso'],
    ['Tue Mar 04 06:00:00 -0500 2025', 'iso'],
    ['Tue Mar  4 20:00:00 2025', 'iso'],
    ['Tue Mar 04 2025 12:00:00 GMT+0100 (Central European Standard Time)', 'iso'],
    ['Mar  4 2025  8:00PM', 'iso'],
    ['March 4, 2025 at 8:00 PM', 'iso'],
    ['2025-03-04 19:00:00 +8:00', 'iso'],
    ['/Date(1741086000000)/', 'iso'],
    ['/Date(1741086000000+0900)/', 'iso'],
    ['04-MAR-25 08.00.00.000000 PM', 'dd-MMM-yy hh.mm.ss.SSSSSS a'],
    ['3/4/2025 8:00\u202fPM', 'M/d/yyyy h:mm a'],
    ['1.741086E9', 'epoch-s'],
    ['1.741086000000000000e+09', 'epoch-s'],
  ])('%s is read as %s', (text, format) => {
    expect(read(text, format)).toBe('2025-03-04T11:00:00.000Z');
  });

  test.each([
    ['Tue Mar 04 19:00:00 CST 2025', 'iso', 'CST is an abbreviation'],
    ['2025-07-04 12:00 CET', 'iso', 'out of its season'],
    ['04-MAR-25 08.00.00 PM', 'iso', 'dd-MMM-yy'],
    ['04/03/2025 20:00', 'iso', 'which is the day'],
    ['2025-03-04', 'iso', 'the timeFormat is yyyy-MM-dd'],
    ['1.74109E+12', 'epoch-ms', 'rounded'],
  ])('%s is refused as %s', (text, format, cause) => {
    expect(() => read(text, format)).toThrow(cause);
  });

  test('CEST and CET tell the two readings of the repeated hour apart', () => {
    expect(['CEST', 'CET'].map((zone) => read(`2025-10-26 02:30 ${zone}`))).toEqual([
      '2025-10-26T00:30:00.000Z',
      '2025-10-26T01:30:00.000Z',
    ]);
  });
});

describe('a pattern', () => {
  test.each([
    ["yyyy-MM-dd HH:mm:ss'+00:00'", 'Asia/Tokyo'],
    ['yyyy-MM-dd HH:mm:ss+0800', 'Asia/Tokyo'],
    ["yyyy-MM-dd HH:mm:ss'.000Z'", 'Asia/Tokyo'],
    ["yyyy-MM-dd HH:mm:ss'+01:00'", 'Europe/Paris'],
  ])('%s may not pass over an offset that %s does not keep', (pattern, zone) => {
    expect(() => checkTimeFormat(pattern, zone)).toThrow('write XXX');
  });

  test("may pass over its zone's own offset", () => {
    const pattern = "yyyy-MM-dd HH:mm'+09:00'";
    checkTimeFormat(pattern, 'Asia/Tokyo');
    expect(read('2025-03-04 20:00+09:00', pattern)).toBe('2025-03-04T11:00:00.000Z');
  });

  test('may not have seconds before minutes', () => {
    expect(() => checkTimeFormat('yyyy-MM-dd HH:ss:mm', 'UTC')).toThrow('before its minutes');
  });
});
