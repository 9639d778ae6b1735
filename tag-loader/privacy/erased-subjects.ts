import { uploadOf } from '../../shared/jobs/job.ts';
import type { ShardId } from '../../shared/layout.ts';
import type { KeyIndex } from '../../shared/storage/key-index.ts';
import { storedShards, type TableStorage } from '../../shared/storage/shard-files.ts';
import { type SubjectKey, shardOf, toSubjectKey } from '../../shared/subject.ts';

export class ErasedSubjects {
  readonly texts: readonly string[];
  private readonly firstShardCount: number;

  private constructor(texts: string[], firstShardCount: number) {
    this.texts = texts;
    this.firstShardCount = firstShardCount;
  }

  static async ofJob(erasure: string, { store, firstShardCount }: TableStorage): Promise<ErasedSubjects> {
    return new ErasedSubjects(JSON.parse(String(await store.read(uploadOf(erasure)))), firstShardCount);
  }

  /** Those that the table in `directory` holds. It opens only the files that could. */
  async foundIn(
    directory: string,
    open: (shard: ShardId) => Promise<{ index: KeyIndex }>,
  ): Promise<Set<SubjectKey>> {
    const shards = storedShards(directory, { firstShardCount: this.firstShardCount });
    const keysByShard = shards.map((): SubjectKey[] => []);
    for (const key of this.texts.map(toSubjectKey)) keysByShard[shardOf(key, shards.length)].push(key);
    const found = new Set<SubjectKey>();
    for (const [at, keys] of keysByShard.entries()) {
      if (keys.length === 0) continue;
      const { index } = await open(shards[at]);
      for (const key of keys) if (index.rowOf(key) >= 0) found.add(key);
    }
    return found;
  }
}
