import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import { afterAll, afterEach, expect, test, vi } from 'vitest';
import { InputError } from '../../shared/input-error.ts';
import { register } from './filter.ts';

const directory = mkdtempSync(join(tmpdir(), 'weir-filter-'));
afterAll(() => rmSync(directory, { recursive: true }));

afterEach(() => {
  process.exitCode = undefined;
});

async function run(file) {
  const program = new Command();
  register(program);
  const printed = [];
  const log = vi.spyOn(console, 'log').mockImplementation((line) => printed.push(line));
  await program.parseAsync(['filter', 'test', file], { from: 'user' }).finally(() => log.mockRestore());
  return printed;
}

test('answers each line of a file as Windows saves it', async () => {
  const line = (a) => JSON.stringify({ filter: { a: ['x\u2028y'] }, document: { a } });
  const file = join(directory, 'cases.jsonl');
  writeFileSync(file, `\uFEFF${[line('x\u2028y'), '', 'oops', ' ', line('z')].join('\r\n')}`);
  expect(await run(file)).toEqual(['match', expect.stringMatching(/^invalid: .*not JSON/), 'no-match']);
});

function fileOf(content) {
  const file = join(directory, 'cases.jsonl');
  writeFileSync(file, content);
  return file;
}

const CASE = '{"filter": {"a": ["é"]}, "document": {"a": "é"}}';

test('reads UTF-16 by its mark, and refuses bytes that are not text', async () => {
  expect(await run(fileOf(Buffer.from(`\uFEFF${CASE}\r\n${CASE}`, 'utf16le')))).toEqual(['match', 'match']);
  expect(process.exitCode).toBeUndefined();
  await expect(run(fileOf(Buffer.from(CASE, 'latin1')))).rejects.toThrow(/Cannot read.*utf-8/);
});

test.each([
  ['{"filter": {"a": ["x"], "a": ["y"]}, "document": {"a": "y"}}', /"a" is repeated/],
  ['{"filter": {"a": [8986001234567890123]}, "document": {"a": 8986001234567890124}}', /quote/],
  ['{"filter": {"a": ["x"]}}', /Expected/],
])('%s is invalid, and fails the command', async (line, reason) => {
  expect(await run(fileOf(`${line}\n${CASE}`))).toEqual([expect.stringMatching(reason), 'match']);
  expect(process.exitCode).toBe(1);
});

test('an invalid filter is an answer, and no failure', async () => {
  expect(await run(fileOf('{"filter": {"a": 1}, "document": {}}'))).toEqual([
    expect.stringMatching(/^invalid/),
  ]);
  expect(process.exitCode).toBeUndefined();
});

test('input with no case is not a success', async () => {
  await expect(run(fileOf('\n'))).rejects.toThrow('is empty');
});

test('names a file that it cannot read', async () => {
  await expect(run(join(directory, 'absent'))).rejects.toThrow(InputError);
});
