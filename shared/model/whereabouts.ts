/**
 * What tells where someone is. A subscriber with `area` or `minFenceCells` is meant to know no more of that than its
 * fences show, so such a field or live tag reaches it only by a grant that names it, and never by "*".
 */
import type { TagType } from '../config/change.ts';
import { fieldPaths } from '../filter/filter.ts';
import { parseFilter } from '../filter/parse-pattern.ts';
import type { LiveTag } from '../live-tags/live-tag.ts';
import type { Source } from './source.ts';
import type { Grants } from './subscriber.ts';

/** Every tag's type, and the live tags that tell where someone is. */
export type TagCatalog = ReadonlyMap<string, TagType> & { readonly locating: ReadonlySet<string> };

export const catalogOf = (
  types: Iterable<readonly [string, TagType]>,
  locating: Iterable<string> = [],
): TagCatalog => Object.assign(new Map(types), { locating: new Set(locating) });

export function isConfined({ area, minFenceCells = 0 }: Grants): boolean {
  return area !== undefined || minFenceCells > 0;
}

/** A `json` field reveals the fields within it, as "user" does "user.msisdn", and a part reveals some of the whole. */
export const overlaps = (a: string, b: string): boolean =>
  a === b || a.startsWith(`${b}.`) || b.startsWith(`${a}.`);

export function isLocatingField({ cell, lon, lat, locating }: Source, field: string): boolean {
  return [cell, lon, lat, locating].flat().some((name) => name !== undefined && overlaps(name, field));
}

/** A count of the events at one cell tells as much as the last cell does. */
export function isLocatingTag(tag: LiveTag, source: Source): boolean {
  const { where = {} } = tag;
  const paths = Object.keys(where).length === 0 ? [] : fieldPaths(parseFilter(where));
  const read = [...paths.map((path) => path.slice(1).join('.')), ...('field' in tag ? [tag.field] : [])];
  return read.some((field) => isLocatingField(source, field));
}
