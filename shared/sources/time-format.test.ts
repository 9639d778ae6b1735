import { expect, test } from 'vitest';
import { compileTimeFormat } from './time-format.ts';

test.each([
  ['iso', undefined, '2026-05-01T08:00:00+08:00', '2026-05-01T00:00:00.000Z'],
  ['iso', undefined, '2026-05-01 00:00:00,123999z', '2026-05-01T00:00:00.123Z'],
  ['iso', 'Asia/Shanghai', '2026-05-01T00:00-0330', '2026-05-01T03:30:00.000Z'],
  ['iso', 'Asia/Shanghai', '2026-05-01T08:00:00', '2026-05-01T00:00:00.000Z'],
  ['iso', 'Asia/Kathmandu', '2026-05-01T05:45:00', '2026-05-01T00:00:00.000Z'],
  ['iso', undefined, '2016-12-31T23:59:60Z', '2017-01-01T00:00:00.000Z'],
  // Clocks show 01:30 twice on the first day, and skip 02:30 on the second.
  ['iso', 'America/New_York', '2026-11-01T01:30:00', '2026-11-01T05:30:00.000Z'],
  ['iso', 'America/New_York', '2026-11-01T02:00:00', '2026-11-01T07:00:00.000Z'],
  ['iso', 'America/New_York', '2026-03-08T03:00:00', '2026-03-08T07:00:00.000Z'],
  ['epoch-ms', undefined, ' 1777593600001 ', '2026-05-01T00:00:00.001Z'],
  ['epoch-ms', undefined, 1777593600001.9, '2026-05-01T00:00:00.001Z'],
  ['epoch-s', undefined, 1777593600.331, '2026-05-01T00:00:00.331Z'],
  ['yyyyMMddHHmmss', 'UTC', '20240229235959', '2024-02-29T23:59:59.000Z'],
  ['d/M/yyyy H:mm', 'Europe/London', '1/5/2026 1:00', '2026-05-01T00:00:00.000Z'],
  ["yyyy-MM-dd'T'HH:mm:ss.SSSXXX", undefined, '2026-05-01T08:00:00.250+08:00', '2026-05-01T00:00:00.250Z'],
  ['yyyy年MM月dd日', 'Asia/Shanghai', '2026年05月01日', '2026-04-30T16:00:00.000Z'],
])('%s in %s reads %s as %s', (format, zone, value, expected) => {
  expect(new Date(compileTimeFormat(format, zone)(value)).toISOString()).toBe(expected);
});

test.each([
  ['iso', '2026-05-01T08:00:00', 'has no offset'],
  ['iso', '2026-02-29T00:00:00Z', 'not in the calendar'],
  ['iso', '2026-05-01T24:00:00Z', 'not in the calendar'],
  ['iso', '2026-05-01T00:00:00+19:00', 'impossible offset'],
  ['iso', '1969-12-31T23:59:59Z', 'between 1970 and 9999'],
  ['epoch-s', 1777593600000, 'between 1970 and 9999'],
  ['epoch-ms', '0x10', 'not a whole or decimal number'],
])('%s refuses %s', (format, value, reason) => {
  expect(() => compileTimeFormat(format, undefined)(value)).toThrow(reason);
});

test.each([
  ['YYYY-MM-dd', '"YYYY" is not known'],
  ['yyyy-MM-dd hh:mm', 'write HH'],
  ['yyyy-MM-dd HH:MM', 'names a part twice'],
  ['HH:mm:ss', 'needs at least'],
  ['yyyyMMdd', 'has no offset'],
])('the pattern %s is refused', (format, reason) => {
  expect(() => compileTimeFormat(format, undefined)).toThrow(reason);
});
