import type { TagType } from '../tags/tag-type.ts';

/** Every tag's type, and the live tags that tell where someone is. */
export type TagCatalog = ReadonlyMap<string, TagType> & { readonly locating: ReadonlySet<string> };

export const catalogOf = (
  types: Iterable<readonly [string, TagType]>,
  locating: Iterable<string> = [],
): TagCatalog => Object.assign(new Map(types), { locating: new Set(locating) });
