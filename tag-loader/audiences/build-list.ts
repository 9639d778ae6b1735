import { InputError } from '../../shared/input-error.ts';
import { type KeyIndex, KeyIndexBuilder } from '../../shared/storage/key-index.ts';
import { SectionWriter } from '../../shared/storage/sectioned-file.ts';
import { cutOf, shardFile, type TableStorage } from '../../shared/storage/shard-files.ts';
import { shardOf } from '../../shared/subject.ts';
import { SHARD_FORMAT, type ShardDirectory } from '../../shared/tags/shard-format.ts';
import { KeyList } from './key-list.ts';
import type { SubjectList } from './read-list.ts';

const MAX_ROWS = 50_000_000;
const MAX_KEY_BYTES = 2 ** 30;

export interface ListTarget extends TableStorage {
  directory: string;
  onProgress?(fraction: number): void;
}

/** Stores a list as a tag set with no tags, and returns the number of distinct subjects. */
export async function buildList(list: SubjectList, target: ListTarget): Promise<number> {
  const { store, directory, onProgress } = target;
  const { shardCount } = cutOf(directory, target);
  const shards = Array.from({ length: shardCount }, () => new KeyList());
  let [rows, bytes, subjects] = [0, 0, 0];
  for await (const { keys, progress } of list.batches()) {
    for (const key of keys) bytes += shards[shardOf(key, shardCount)].add(key);
    rows += keys.length;
    if (rows > MAX_ROWS) throw new InputError(`a list has at most ${MAX_ROWS} rows`);
    if (bytes > MAX_KEY_BYTES) throw new InputError(`the list's ids take over ${MAX_KEY_BYTES} bytes`);
    onProgress?.(0.9 * progress);
  }
  // More often a failed export than a wish, and as an exclusion it would keep nobody out.
  if (rows === 0) throw new InputError('the list has no subjects');

  for (const [shard, keys] of shards.entries()) {
    const builder = new KeyIndexBuilder(keys.count);
    keys.forEach((key) => void builder.add(key));
    subjects += builder.size;
    await store.put(shardFile(directory, shard), encodeListShard(builder.finish(), shard, shardCount));
  }
  return subjects;
}

export function encodeListShard({ arrays }: KeyIndex, shard: number, shardCount: number): Buffer {
  const writer = new SectionWriter(SHARD_FORMAT);
  writer.finish({
    shard,
    shardCount,
    slots: writer.add(arrays.slots),
    keys: writer.add(arrays.keys),
    text: writer.add(arrays.text),
    columns: [],
  } satisfies ShardDirectory);
  return Buffer.concat(writer.take());
}
