import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import RocksDB from 'rocksdb-native';
import type { LocalCopies, LocalCopy } from './local-copy.ts';

export const COPY_PREFIX = 'shard-';

/** One RocksDB for each shard. Writes are not synced: one that a power cut loses is read again from Kafka. */
export function rocksCopies(directory: string): LocalCopies {
  const pathOf = (shard: string): string => join(directory, COPY_PREFIX + shard);
  return {
    async open(shard): Promise<LocalCopy> {
      await mkdir(pathOf(shard), { recursive: true, mode: 0o700 });
      const db = new RocksDB(pathOf(shard), { maxBackgroundJobs: 2 });
      await db.ready();
      return {
        get: async (key) => (await db.get(key)) ?? undefined,
        async *entries() {
          for await (const { key, value } of db.iterator({}, { capacity: 256 }))
            yield [key.toString(), value];
        },
        async write(writes) {
          const batch = db.write();
          for (const [key, value] of writes) {
            if (value === null) batch.tryDelete(key);
            else batch.tryPut(key, value);
          }
          await batch.flush().finally(() => batch.destroy());
        },
        close: () => db.close(),
      };
    },
    destroy: (shard) => rm(pathOf(shard), { recursive: true, force: true }),
  };
}
