import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { afterAll, expect, it } from 'vitest';
import { openStore } from './open-store.ts';

const scratch = mkdtempSync(join(tmpdir(), 'weir-store-'));
afterAll(() => rmSync(scratch, { recursive: true }));
const store = openStore(scratch);
const keysIn = async (folder) => (await store.list(folder)).map(({ key }) => key).sort();

it('keeps, reads, lists and removes files', async () => {
  await store.put('a/b/one', Buffer.from('0123456789'));
  await store.put('a/two', Readable.from([Buffer.from('x'), Buffer.from('y')]));
  expect(String(await store.read('a/two'))).toBe('xy');
  expect(String(await store.read('a/b/one', { offset: 7, length: 3 }))).toBe('789');
  await expect(store.read('a/b/one', { offset: 7, length: 4 })).rejects.toThrow('ends before byte 11');
  expect(await keysIn('a')).toEqual(['a/b/one', 'a/two']);
  await store.remove('a/b');
  await store.remove('a/b');
  expect(await keysIn('a')).toEqual(['a/two']);
});

it('hands a paced read over in slices, and gives the same bytes', async () => {
  const bytes = Buffer.alloc(9 * 2 ** 20, 'seven..');
  await store.put('paced', bytes);
  let slices = 0;
  const read = await store.read('paced', { offset: 3, length: bytes.length - 3 }, (slice) => {
    slices++;
    return slice;
  });
  expect([slices, read.equals(bytes.subarray(3))]).toEqual([3, true]);
});

it('shows nothing of a write until it is whole, and keeps nothing of one that fails', async () => {
  async function* failing() {
    yield Buffer.from('half');
    await expect(store.read('cut/file')).rejects.toThrow('ENOENT');
    throw new Error('cut short');
  }
  await expect(store.put('cut/file', Readable.from(failing()))).rejects.toThrow('cut short');
  expect(await keysIn('cut')).toEqual([]);
});

it.each(['', '..', 'a/../b', '/a', 'a//b'])('refuses the key %j', async (key) => {
  await expect(store.read(key)).rejects.toThrow('is not a storage key');
});
