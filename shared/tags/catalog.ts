import type { TagSetConfig, TagType } from '../config/change.ts';
import type { Queryable } from '../database/database.ts';

export interface CatalogEntry {
  name: string;
  type: TagType;
  /** The id of the tag set that owns it, or null for a live tag. */
  set: string | null;
}

/** Every tag in force. Sets and live tags share one namespace. */
export async function listTags(db: Queryable): Promise<CatalogEntry[]> {
  const sets = await db.query<{ id: string; tags: TagSetConfig['tags'] }>('SELECT id, tags FROM tag_sets');
  const live = await db.query<CatalogEntry>('SELECT name, type, NULL AS set FROM live_tags');
  return [...sets.flatMap(({ id, tags }) => tags.map((tag) => ({ ...tag, set: id }))), ...live];
}

export async function tagCatalog(db: Queryable): Promise<Map<string, TagType>> {
  return new Map((await listTags(db)).map(({ name, type }) => [name, type]));
}
