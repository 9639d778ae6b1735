import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { afterAll, expect, test } from 'vitest';
import { openStore } from '../storage/open-store.ts';
import { encodeMembers, readMembers } from './member-file.ts';

const folder = mkdtempSync(join(tmpdir(), 'weir-members-'));
const store = openStore(folder);
afterAll(() => rmSync(folder, { recursive: true }));

test.each([0, 1, 20_000])('pages lead through %i members', async (length) => {
  const subjects = Array.from({ length }, (_, i) => (i % 7 ? `0${i}` : `杭\n"${i}`));
  await store.put(`m${length}`, Readable.from(encodeMembers([subjects]), { objectMode: false }));
  const read = [];
  for (let offset = 0; offset !== null; ) {
    const page = await readMembers(store, `m${length}`, { offset, limit: 10_000 });
    read.push(...page.subjects);
    offset = page.nextOffset;
  }
  expect(read).toEqual(subjects);
});

test('the golden sample is read, and a wrong cursor or a newer version is refused', async () => {
  const golden = openStore(join(import.meta.dirname, '../../test/golden/audience-members'));
  expect(await readMembers(golden, 'v1', { offset: 0, limit: 9 })).toEqual({
    subjects: ['0139', 'ab'],
    nextOffset: null,
  });
  for (const offset of [10, 999])
    await expect(readMembers(golden, 'v1', { offset, limit: 9 })).rejects.toThrow('earlier page');
  await store.put('newer', Buffer.from('{"v":2}\n'));
  await expect(readMembers(store, 'newer', { offset: 0, limit: 9 })).rejects.toThrow('upgrade Weir');
});
