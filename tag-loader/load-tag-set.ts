import type { TagSetConfig } from '../shared/config/change.ts';
import { readShardCount } from '../shared/database/cluster.ts';
import type { Queryable } from '../shared/database/database.ts';
import { InputError } from '../shared/input-error.ts';
import type { JobRequest } from '../shared/jobs/job.ts';
import { retireVersion } from '../shared/jobs/stored-versions.ts';
import { quoted } from '../shared/tables/table.ts';
import { listTags, tagCatalog } from '../shared/tags/catalog.ts';
import { findTagUse } from '../shared/tags/tag-use.ts';
import { type BuiltTagSet, buildTagSet } from './build-tag-set.ts';
import type { LoadContext, Loaded } from './load.ts';

type SetInForce = TagSetConfig & { subjects: number };

const TYPE_NAMES = {
  string: 'text',
  number: 'a number',
  'string[]': 'a list of texts',
  'number[]': 'a list of numbers',
};

async function refuseOthersTags(tx: Queryable, id: string, next: BuiltTagSet): Promise<void> {
  const names = new Set(next.tags.map(({ name }) => name));
  const taken = (await listTags(tx)).find(({ name, set }) => set !== id && names.has(name));
  if (taken) {
    throw new InputError(
      `the tag ${quoted(taken.name)} belongs to the set "${taken.set}": rename the column`,
    );
  }
}

async function refuseBrokenUses(tx: Queryable, old: SetInForce, next: BuiltTagSet): Promise<void> {
  const types = new Map(next.tags.map(({ name, type }) => [name, type]));
  const changed = old.tags.filter(({ name, type }) => types.get(name) !== type);
  const use = await findTagUse(tx, new Set(changed.map(({ name }) => name)));
  if (!use) return;
  const inUse = `the tag ${quoted(use.tag)} is used by ${use.user}`;
  const type = types.get(use.tag);
  if (type === undefined) throw new InputError(`${inUse}, but the table has no such column`);
  const advice =
    type === 'number'
      ? `declare it with text=${encodeURIComponent(use.tag)}`
      : (next.warnings.find((warning) => warning.startsWith(quoted(use.tag))) ?? 'it must hold numbers only');
  throw new InputError(`${inUse}, and would become ${TYPE_NAMES[type]}: ${advice}`);
}

function refuseShrinking(old: SetInForce, next: BuiltTagSet): void {
  if (next.subjects * 2 >= old.subjects) return;
  throw new InputError(
    `the set would shrink from ${old.subjects} subjects to ${next.subjects}, as if the file were cut short: ` +
      'if that is meant, send it again with force=true',
  );
}

export async function loadTagSet(job: JobRequest<'tag-set'>, context: LoadContext): Promise<Loaded> {
  const { db, path, version: directory, ...rest } = context;
  const { force, types, ...params } = job.params;
  const next = await buildTagSet(path, {
    ...rest,
    ...params,
    directory,
    shardCount: await readShardCount(db),
    types: new Map(types),
    typesIfEmpty: await tagCatalog(db),
  });
  const { tags, subjects, warnings } = next;
  return {
    result: { subjects, tags: tags.length, warnings },
    async switchIn(tx) {
      await refuseOthersTags(tx, job.target, next);
      const [old] = await tx.query<SetInForce>(
        'DELETE FROM tag_sets WHERE id = $1 RETURNING directory, tags, subjects',
        [job.target],
      );
      if (old && !force) refuseShrinking(old, next);
      if (old) await refuseBrokenUses(tx, old, next);
      await tx.query(
        'INSERT INTO tag_sets (id, directory, tags, subjects, job) VALUES ($1, $2, $3, $4, $5)',
        [job.target, directory, JSON.stringify(tags), subjects, job.id],
      );
      const change = await tx.recordChange('tag-set', job.target, { directory, tags });
      if (old) await retireVersion(tx, old.directory, change);
      return change;
    },
  };
}
