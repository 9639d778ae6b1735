import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { TagSetConfig } from '../../shared/config/change.ts';
import { withScratch } from '../../shared/storage/scratch.ts';
import { subjectOf } from '../../shared/subject.ts';
import { openTagShard } from '../../shared/tags/open-tag-shard.ts';
import { previousVersion, setInForce } from '../../shared/tags/versions.ts';
import { type BuiltTagSet, buildTagSet } from '../build-tag-set.ts';
import type { LoadContext } from '../load.ts';
import { ErasedSubjects } from './erased-subjects.ts';

export interface SetErasure {
  /** Undefined if the version in force has none of the subjects. */
  next: BuiltTagSet | undefined;
  /** A rollback would bring one back. */
  dropsPrevious: boolean;
}

export async function eraseFromSet(id: string, erasure: string, context: LoadContext): Promise<SetErasure> {
  const { db, store, firstShardCount, scratchFolder, version: directory, signal, onProgress } = context;
  const erased = await ErasedSubjects.ofJob(erasure, context);
  const foundIn = async (set: TagSetConfig | undefined): Promise<string[]> =>
    set
      ? [...(await erased.foundIn(set.directory, (shard) => openTagShard(store, set.directory, shard)))].map(
          subjectOf,
        )
      : [];
  const old = await setInForce(db, id);
  const subjects = await foundIn(old);
  if (old === undefined || subjects.length === 0) {
    return { next: undefined, dropsPrevious: (await foundIn(await previousVersion(db, id))).length > 0 };
  }
  const next = await withScratch(scratchFolder, async (folder) => {
    const path = join(folder, 'subjects.jsonl');
    await writeFile(
      path,
      subjects.map((subject) => `${JSON.stringify({ subject })}\n`),
    );
    const partial = { mode: 'delete', old } as const;
    return buildTagSet(path, {
      key: 'subject',
      partial,
      store,
      scratchFolder,
      directory,
      firstShardCount,
      signal,
      onProgress,
    });
  });
  return { next, dropsPrevious: true };
}
