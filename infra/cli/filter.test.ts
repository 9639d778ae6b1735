import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import { afterAll, expect, test, vi } from 'vitest';
import { InputError } from '../../shared/input-error.ts';
import { register } from './filter.ts';

const directory = mkdtempSync(join(tmpdir(), 'weir-filter-'));
afterAll(() => rmSync(directory, { recursive: true }));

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

test('names a file that it cannot read', async () => {
  await expect(run(join(directory, 'absent'))).rejects.toThrow(InputError);
});
