import type { TagSetConfig, TagType } from '../config/change.ts';
import type { Queryable } from '../database/database.ts';

export interface CatalogEntry {
  name: string;
  type: TagType;
  /** The id of the tag set that owns it. */
  set: string;
}

/** Every tag in force. No two sets have a tag of one name. */
export async function listTags(db: Queryable): Promise<CatalogEntry[]> {
  const sets = await db.query<{ id: string; tags: TagSetConfig['tags'] }>('SELECT id, tags FROM tag_sets');
  return sets.flatMap(({ id, tags }) => tags.map((tag) => ({ ...tag, set: id })));
}

export async function tagCatalog(db: Queryable): Promise<Map<string, TagType>> {
  return new Map((await listTags(db)).map(({ name, type }) => [name, type]));
}
