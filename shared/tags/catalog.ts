import type { TagSetConfig } from '../config/change.ts';
import type { Queryable } from '../database/database.ts';
import type { LiveTag } from '../live-tags/live-tag.ts';
import { isLocatingTag } from '../live-tags/locating.ts';
import type { Source } from '../model/source.ts';
import { catalogOf, type TagCatalog } from '../model/tag-catalog.ts';
import type { TagType } from './tag-type.ts';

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

export async function tagCatalog(db: Queryable): Promise<TagCatalog> {
  const tags = await listTags(db);
  const live = tags.some(({ set }) => set === null)
    ? await db.query<{ name: string; body: LiveTag; source: Source }>(
        'SELECT name, live_tags.body, sources.body AS source FROM live_tags JOIN sources ON sources.id = source',
      )
    : [];
  return catalogOf(
    tags.map(({ name, type }) => [name, type]),
    live.filter(({ body, source }) => isLocatingTag(body, source)).map(({ name }) => name),
  );
}
