import { readShardCount } from '../../shared/database/cluster.ts';
import { uploadOf } from '../../shared/jobs/job.ts';
import type { KeyIndex } from '../../shared/storage/key-index.ts';
import { type SubjectKey, shardOf, toSubjectKey } from '../../shared/subject.ts';
import type { LoadContext } from '../load.ts';

export class ErasedSubjects {
  readonly texts: readonly string[];
  readonly shardCount: number;
  private readonly keysByShard = new Map<number, SubjectKey[]>();

  private constructor(texts: string[], shardCount: number) {
    this.texts = texts;
    this.shardCount = shardCount;
    for (const key of texts.map(toSubjectKey)) {
      const shard = shardOf(key, shardCount);
      this.keysByShard.set(shard, [...(this.keysByShard.get(shard) ?? []), key]);
    }
  }

  static async ofJob(erasure: string, { db, store }: LoadContext): Promise<ErasedSubjects> {
    return new ErasedSubjects(
      JSON.parse(String(await store.read(uploadOf(erasure)))),
      await readShardCount(db),
    );
  }

  /** Those that a sharded table holds. It opens only the shards that could. */
  async foundIn(open: (shard: number) => Promise<{ index: KeyIndex }>): Promise<Set<SubjectKey>> {
    const found = new Set<SubjectKey>();
    for (const [shard, keys] of this.keysByShard) {
      const { index } = await open(shard);
      for (const key of keys) if (index.rowOf(key) >= 0) found.add(key);
    }
    return found;
  }
}
