import type { ShardId } from '../layout.ts';
import { KeyIndex } from '../storage/key-index.ts';
import {
  HEAD_BYTES,
  locateDirectory,
  type Section,
  TAIL_BYTES,
  verifiedInSlices,
  viewAs,
} from '../storage/sectioned-file.ts';
import { shardFile } from '../storage/shard-files.ts';
import type { Pace, Store } from '../storage/store.ts';
import type { ColumnBytes } from './narrow-column.ts';
import { SHARD_FORMAT, type ShardDirectory, type StoredColumn } from './shard-format.ts';

/** One stored file of a tag set or a list. It holds nothing of what it reads. */
export interface TagFile {
  tags: string[];
  /** What a column takes or, without a name, the index. */
  bytesOf(name?: string): number;
  readIndex(pace?: Pace): Promise<KeyIndex>;
  readColumn(name: string, pace?: Pace): Promise<ColumnBytes>;
}

/** `shard` is of the layout that the directory is cut for. */
export async function openTagFile(store: Store, directory: string, shard: ShardId): Promise<TagFile> {
  const file = shardFile(directory, shard.index);
  const format = { ...SHARD_FORMAT, name: `${SHARD_FORMAT.name} (${file})` };
  const read = async (section: Section, pace?: Pace): Promise<Buffer> =>
    verifiedInSlices(format, section, await store.read(file, section, pace));

  const size = await store.size(file);
  const head = await store.read(file, { offset: 0, length: Math.min(size, HEAD_BYTES) });
  const tailBytes = Math.min(size, TAIL_BYTES);
  const tail = await store.read(file, { offset: size - tailBytes, length: tailBytes });
  const contents: ShardDirectory = JSON.parse(String(await read(locateDirectory(format, head, tail, size))));
  if (contents.shard !== shard.index || contents.shardCount !== shard.shardCount) {
    throw new Error(
      `${file} holds shard ${contents.shard} of ${contents.shardCount}, not ${shard.index} of ${shard.shardCount}`,
    );
  }

  const columns = new Map(contents.columns.map((column) => [column.name, column]));
  function columnOf(name: string): StoredColumn {
    const column = columns.get(name);
    if (!column) throw new Error(`${file} has no tag ${JSON.stringify(name)}`);
    return column;
  }
  return {
    tags: [...columns.keys()],
    bytesOf(name) {
      const { slots, keys, text } = contents;
      const sections = name === undefined ? [slots, keys, text] : columnOf(name).sections;
      return sections.reduce((sum, { length }) => sum + length, 0);
    },
    readIndex: async (pace) =>
      new KeyIndex({
        slots: viewAs(Uint32Array, await read(contents.slots, pace)),
        keys: viewAs(Float64Array, await read(contents.keys, pace)),
        text: await read(contents.text, pace),
      }),
    async readColumn(name, pace) {
      const column = columnOf(name);
      const sections = await Promise.all(column.sections.map((section) => read(section, pace)));
      return { encoding: column.encoding, sections };
    },
  };
}
