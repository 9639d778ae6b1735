import { fieldPaths } from '../filter/filter.ts';
import { parseFilter } from '../filter/parse-pattern.ts';
import type { Source } from '../model/source.ts';
import { isLocatingField } from '../model/whereabouts.ts';
import type { LiveTag } from './live-tag.ts';

/** A count of the events at one cell tells as much as the last cell does. */
export function isLocatingTag(tag: LiveTag, source: Source): boolean {
  const { where = {} } = tag;
  const paths = Object.keys(where).length === 0 ? [] : fieldPaths(parseFilter(where));
  const read = [...paths.map((path) => path.slice(1).join('.')), ...('field' in tag ? [tag.field] : [])];
  return read.some((field) => isLocatingField(source, field));
}
