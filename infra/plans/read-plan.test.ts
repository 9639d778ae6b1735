import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { readPlan } from './read-plan.ts';

const folder = mkdtempSync(join(tmpdir(), 'weir-plan-'));
afterAll(() => rmSync(folder, { recursive: true }));

function read(text, name = 'plan.yaml') {
  writeFileSync(join(folder, name), text);
  return readPlan(join(folder, name));
}

test.each(['\n', '\r\n', '\r'])('YAML may end its lines in %j', async (end) => {
  const plan = await read(['scenarios:', '  all:', '    source: s', '    kind: event', ''].join(end));
  expect(plan.scenarios).toEqual({ all: { source: 's', kind: 'event' } });
});

test('an empty file is said to be one', async () => {
  await expect(read('\n')).rejects.toThrow('the file is empty');
});

test('a file of another kind is told what a plan is', async () => {
  await expect(read('cell,lon,lat', 'cells.csv')).rejects.toThrow('A plan is JSON, or YAML');
});
