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
  const groups = await db.query<{ set: string | null; tags: TagSetConfig['tags'] }>(
    `SELECT id AS set, tags FROM tag_sets
     UNION ALL SELECT NULL, json_build_array(json_build_object('name', name, 'type', type)) FROM live_tags`,
  );
  return groups.flatMap(({ set, tags }) => tags.map((tag) => ({ ...tag, set })));
}

export async function tagCatalog(db: Queryable): Promise<Map<string, TagType>> {
  return new Map((await listTags(db)).map(({ name, type }) => [name, type]));
}
