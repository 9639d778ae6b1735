import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CellTable } from '../../shared/cells/cell-table.ts';
import { openStore } from '../../shared/storage/open-store.ts';
import { buildTagSet } from '../../tag-loader/build-tag-set.ts';
import { CELLS, SHARDS, SUBJECTS } from './story.ts';

/** Two cell tables and two tag sets, built by the real loader and then served from memory. */
export async function prepareStorage() {
  const folder = await mkdtemp(join(tmpdir(), 'weir-simulation-'));
  const disk = openStore(join(folder, 'store'));
  const tagSets = [];
  for (const version of [0, 1]) {
    const rows = SUBJECTS.map((subject, index) => `${subject},${(index + version) % 3}`);
    await writeFile(join(folder, 'tags.csv'), ['subject,tier', ...rows].join('\n'));
    const build = (shardCount, directory) =>
      buildTagSet(join(folder, 'tags.csv'), { key: 'subject', shardCount, store: disk, directory });
    tagSets.push(await build(SHARDS, `tags/${version}`));
    await build(1, `unsharded/tags/${version}`);
    const cells = (version === 0 ? CELLS : CELLS.toReversed()).map((cell, index) => [cell, 120 + index, 30]);
    await disk.put(`cells/${version}`, CellTable.from(cells).encode());
  }
  const files = new Map();
  for (const { key } of (
    await Promise.all(['tags', 'unsharded', 'cells'].map((name) => disk.list(name)))
  ).flat()) {
    files.set(key, await disk.read(key));
  }
  await rm(folder, { recursive: true });
  const serve = (fileOf) => ({
    size: async (key) => fileOf(key).length,
    read: async (key, range) =>
      Buffer.from(fileOf(key).subarray(range?.offset, range && range.offset + range.length)),
  });
  return {
    tagSets,
    store: serve((key) => files.get(key)),
    unshardedStore: serve((key) => files.get(`unsharded/${key}`) ?? files.get(key)),
  };
}
