import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { readText } from './text-file.ts';

const MIB = 2 ** 20;

async function unpack(part, times) {
  const folder = mkdtempSync(join(tmpdir(), 'weir-text-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const path = join(folder, 'table.gz');
  writeFileSync(path, Buffer.concat(Array(times).fill(gzipSync(part))));
  let length = 0;
  try {
    for await (const { text } of readText({ path, gzipped: true, encoding: 'utf-8' })) length += text.length;
    return { length };
  } catch (error) {
    return { length, refusal: error.message };
  }
}

test('a gzip bomb is refused as soon as it passes the allowance, however large it is', async () => {
  const { length, refusal } = await unpack(Buffer.alloc(16 * MIB, '\n'), 64);
  expect(refusal).toContain('unpacks to over 500 times');
  expect(length).toBeLessThanOrEqual(32 * MIB);
});

test('a sparse table that unpacks past the allowance is read whole', async () => {
  const rows = Array.from({ length: 4000 }, (_, row) => `${13900000000 + row * 7919}${','.repeat(2000)}\n`);
  const part = rows.join('');
  expect(await unpack(part, 6)).toEqual({ length: 6 * part.length });
});
