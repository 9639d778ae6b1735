import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CellTable } from '../../shared/cells/cell-table.ts';
import { openStore } from '../../shared/storage/open-store.ts';
import { cutFor } from '../../shared/storage/shard-files.ts';
import { buildTagSet } from '../../tag-loader/build-tag-set.ts';
import { CELLS, SUBJECTS } from './story.ts';

const SHARD_COUNTS = [1, 2, 3, 4, 6, 8];

/** Two cell tables, and two versions of a tag set for every layout: built by the real loader, and served from memory. */
export async function prepareStorage() {
  const folder = await mkdtemp(join(tmpdir(), 'weir-simulation-'));
  const disk = openStore(join(folder, 'store'));
  const tagSets = new Map();
  for (const version of [0, 1]) {
    const rows = SUBJECTS.map((subject, index) => `${subject},${(index + version) % 3}`);
    await writeFile(join(folder, 'tags.csv'), ['subject,tier', ...rows].join('\n'));
    for (const firstShardCount of SHARD_COUNTS) {
      for (const directory of [
        `tags/${version}-${firstShardCount}`,
        cutFor(`tags/${version}-`, firstShardCount),
      ]) {
        const options = { key: 'subject', firstShardCount, store: disk, directory };
        tagSets.set(directory, await buildTagSet(join(folder, 'tags.csv'), options));
      }
    }
    const cells = (version === 0 ? CELLS : CELLS.toReversed()).map((cell, index) => [cell, 120 + index, 30]);
    await disk.put(`cells/${version}`, CellTable.from(cells).encode());
  }
  const files = new Map();
  for (const { key } of (await Promise.all(['tags', 'cells'].map((name) => disk.list(name)))).flat())
    files.set(key, await disk.read(key));
  await rm(folder, { recursive: true });
  return {
    store: {
      size: async (key) => files.get(key).length,
      read: async (key, range) =>
        Buffer.from(files.get(key).subarray(range?.offset, range && range.offset + range.length)),
    },
    tagSetFor: (version, { shardCount, firstShardCount }) =>
      tagSets.get(
        shardCount === firstShardCount
          ? `tags/${version}-${shardCount}`
          : cutFor(`tags/${version}-`, shardCount),
      ),
  };
}

/** The same change in a cluster of one shard. */
export function unsharded(change) {
  const directory = change.value?.directory?.replace(/-.*/, '-1');
  return directory ? { ...change, value: { ...change.value, directory } } : change;
}
