/** Files of events as people really save and send them. */
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, describe, expect, test } from 'vitest';
import { subjectOf } from '../../shared/subject.ts';
import { sourceWith } from '../../test/support/decoding.ts';
import { readEventFile } from './event-files.ts';

const folder = mkdtempSync(join(tmpdir(), 'weir-exports-'));
afterAll(() => rmSync(folder, { recursive: true }));
let fileCount = 0;

async function read(bytes, settings = {}, { isPipe = false, untilMs } = {}) {
  const path = join(folder, String(fileCount++));
  if (isPipe) execFileSync('mkfifo', [path]);
  else writeFileSync(path, bytes);
  const writing = isPipe && writeFile(path, bytes);
  const seen = { events: [], fields: [], cells: [], problems: [] };
  await readEventFile(path, sourceWith({ timeFormat: 'iso', ...settings }), {
    untilMs,
    accept({ subject, timeMs, fieldsJson, cell }) {
      seen.events.push(`${subjectOf(subject)} ${new Date(timeMs).toISOString().slice(11, 16)}`);
      seen.fields.push(JSON.parse(fieldsJson));
      seen.cells.push(cell);
    },
    reject: (place, reason) => seen.problems.push(`${place}: ${reason}`),
    warn: (message) => seen.problems.push(message),
  });
  await writing;
  return seen;
}

const FORMATS = [
  ['JSON Lines', {}, (rows) => rows.map(([user, ts]) => `${JSON.stringify({ user, ts })}\n`).join('')],
  ['CSV', {}, (rows) => `user,ts\n${rows.join('\n')}`],
  ['lines with no header', { format: 'delimited', columns: ['user', 'ts'] }, (rows) => rows.join('\n')],
];

describe.each(FORMATS)('%s', (_, settings, write) => {
  const TEN = '2024-06-01T10:00:00Z';

  test.each([
    ['through a pipe', (text) => text, true],
    ['gzipped, through a pipe', gzipSync, true],
    ['gzipped, under any name', gzipSync, false],
    ['in UTF-16', (text) => Buffer.from(`\ufeff${text}`, 'utf16le'), false],
    ['in UTF-16 with its high bytes first', (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(), true],
  ])('loses no event %s', async (_, save, isPipe) => {
    // In UTF-16, this character has the byte of a line end.
    const rows = Array.from({ length: 4000 }, (_, index) => [`上${index}`, TEN]);
    const { events, problems } = await read(save(write(rows)), settings, { isPipe });
    expect([events, problems]).toEqual([rows.map(([user]) => `${user} 10:00`), []]);
  });

  test('has its impossible times and subjects reported', async () => {
    const rows = [
      ['NULL', TEN],
      ['b', '2999-01-01T00:00:00Z'],
      ['c', '1970-01-01T00:00:00Z'],
    ];
    expect(await read(write(rows), settings)).toMatchObject({
      events: [],
      problems: ['not an id', 'in the future', 'before 1990'].map((each) => expect.stringContaining(each)),
    });
    expect((await read(write(rows), settings, { untilMs: Date.UTC(2999, 1) })).events).toEqual(['b 00:00']);
  });

  // Madrid's clocks showed 02:00 to 03:00 from 00:00 UTC, and again from 01:00 UTC.
  test.each([
    ['in order', 'a02:20 a02:40 a02:10 a02:30 a02:50', 'a00:20 a00:40 a01:10 a01:30 a01:50'],
    ['few and far between', 'a01:30 b02:20 c02:10 d03:30', 'a23:30 b00:20 c01:10 d02:30'],
    ['only in the first hour', 'a01:58 a02:10 a02:40', 'a23:58 a00:10 a00:40'],
    ['only in the second hour', 'a02:30 a02:50 a03:05', 'a01:30 a01:50 a02:05'],
    ['newest first', 'a03:30 a03:10 a02:15 a02:45 a01:50', 'a02:30 a02:10 a01:15 a00:45 a23:50'],
    [
      'sorted by subject',
      'a02:20 a02:50 a02:15 a03:10 b01:55 b02:05 b02:45 b02:25',
      'a00:20 a00:50 a01:15 a02:10 b23:55 b00:05 b00:45 b01:25',
    ],
  ])('has the repeated hour settled by events that are %s', async (_, written, expected) => {
    const rows = written.split(' ').map((each) => [each[0], `2024-10-27 ${each.slice(1)}`]);
    const { events, problems } = await read(write(rows), { ...settings, timeZone: 'Europe/Madrid' });
    expect(events.map((each) => each.replace(' ', '')).sort()).toEqual(expected.split(' ').sort());
    expect(problems).toEqual([]);
  });

  test('has a warning if its order cannot settle the repeated hour', async () => {
    const rows = ['50', '10', '40', '05', '30', '00'].map((minute) => ['a', `2024-10-27 02:${minute}`]);
    const { problems } = await read(write(rows), { ...settings, timeZone: 'Europe/Madrid' });
    expect(problems).toEqual([expect.stringContaining('6 events have a time that clocks showed twice')]);
  });
});

test('a file with no rows is reported', async () => {
  expect((await read('user,ts\n')).problems).toEqual(['line 1: the file has no events']);
  await expect(read('', {}, { isPipe: true })).rejects.toThrow('the file is empty');
});

test('a declared field that no JSON event has is reported', async () => {
  const text =
    '{"user": 1, "ts": "2024-06-01T10:00Z", "Plan": "x"}\n{"user": 1, "ts": "2024-06-01T10:00Z", "n": 1}';
  expect((await read(text, { fields: { plan: 'string', n: 'number' } })).problems).toEqual([
    expect.stringContaining('no event has the field "plan"'),
  ]);
});

describe('in a table', () => {
  test('a column that is spelled as declared outranks one in another case', async () => {
    const { fields } = await read('user,ts,rat,RAT\na,2024-06-01T10:00Z,4G,6', { fields: { rat: 'string' } });
    expect(fields).toEqual([{ rat: '4G' }]);
  });

  test('a number that could be two is refused', async () => {
    const { problems } = await read('user;ts;mb\na;2024-06-01T10:00Z;1.200', { fields: { mb: 'number' } });
    expect(problems).toEqual([expect.stringContaining('could be 1200')]);
  });

  test('a cell is whole, none, or refused', async () => {
    const text = `user,ts,c\n${['71.0', 'N/A', '"12,345"', '4.6E+14'].map((c) => `a,2024-06-01T10:00Z,${c}`).join('\n')}`;
    const { cells, problems } = await read(text, { cell: 'c' });
    expect(cells).toEqual(['71', null]);
    expect(problems).toEqual([4, 5].map((line) => expect.stringMatching(`^line ${line}: .*reformatted`)));
  });

  test('a typed time needs no timeFormat', async () => {
    const { events } = await read('user,ts\na,2024-06-01T10:00:00Z\nb,1717239600', { timeFormat: 'epoch-s' });
    expect(events).toEqual(['a 10:00', 'b 11:00']);
  });
});

describe('an export', () => {
  const TEN = '2024-06-01T10:00:00Z';

  test('has a date alone as midnight, only among dates with times', async () => {
    const settings = { timeZone: 'Asia/Tokyo' };
    const mixed = await read('user,ts\na,2024-06-01\nb,2024-06-01 19:00:00', settings);
    expect([mixed.events, mixed.problems]).toEqual([['a 15:00', 'b 10:00'], []]);
    expect((await read('user,ts\na,2024-06-01', settings)).events).toEqual([]);
  });

  test('names the option that would read a decimal comma', async () => {
    const { problems } = await read(`user,ts,n\na,${TEN},"12,5"`, { fields: { n: 'number' } });
    expect(problems).toEqual([expect.stringContaining('decimalMark=comma')]);
  });

  test('is refused if two columns could be one field', async () => {
    const reading = read(`user,ts,RAT,Rat\na,${TEN},1,2`, { fields: { rat: 'string' } });
    await expect(reading).rejects.toThrow('"rat" could be "RAT" or "Rat"');
  });

  test('has no time that a spreadsheet rounded, even as a JSON number', async () => {
    const lines = '{"user":"a","ts":1.71724E+12}\n{"user":"b","ts":1.717236E12}\n';
    const { events, problems } = await read(lines, { timeFormat: 'epoch-ms' });
    expect([events, problems]).toEqual([['b 10:00'], [expect.stringMatching(/line 1: .*rounded/)]]);
  });

  test.each(['-1.0', '[object Object]', '+1.39E+10'])('pools nobody under %s', async (user) => {
    const { events, problems } = await read(JSON.stringify({ user, ts: TEN }));
    expect([events, problems.length]).toEqual([[], 1]);
  });

  test('has phone numbers as links and with slashes', async () => {
    const text = `user,ts\ntel:+49-30-12345678,${TEN}\n030/12345678,${TEN}`;
    const { events } = await read(text, { countryCode: '49', nationalLength: 10 });
    expect(events).toEqual(['3012345678 10:00', '3012345678 10:00']);
  });

  test("has a spreadsheet's truths in its own language", async () => {
    const { fields } = await read(`user;ts;b\na;${TEN};WAHR\nb;${TEN};FAUX`, { fields: { b: 'boolean' } });
    expect(fields).toEqual([{ b: true }, { b: false }]);
  });

  test("has no position at Java's least double", async () => {
    const path = join(folder, 'least-double');
    writeFileSync(path, `{"user":"a","ts":"${TEN}","x":4.9E-324,"y":4.9E-324}\n`);
    const lons = [];
    const source = sourceWith({ timeFormat: 'iso', lon: 'x', lat: 'y' });
    await readEventFile(path, source, { accept: ({ lon }) => lons.push(lon) });
    expect(lons).toEqual([Number.NaN]);
  });

  test('with no header does not pass over a decimal comma that was named', async () => {
    const path = join(folder, 'no-header');
    writeFileSync(path, `a;${TEN};1.200\n`);
    const source = sourceWith({ format: 'delimited', delimiter: ';', columns: ['user', 'ts', 'n'] });
    await expect(readEventFile(path, source, {}, { decimalMark: 'comma' })).rejects.toThrow('put a header');
  });
});
