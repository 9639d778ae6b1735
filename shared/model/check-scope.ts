import type { TagType } from '../config/change.ts';
import { type Condition, conditionsOf, parseFilter } from '../filter/filter.ts';
import { InputError } from '../input-error.ts';
import type { JsonObject } from '../json.ts';

function conditionsOfScope(scope: JsonObject | undefined): Condition[] {
  if (scope === undefined || Object.keys(scope).length === 0) return [];
  return parseFilter(scope).patterns.flatMap(conditionsOf);
}

/** A scope spans all sources and may come before its tags are loaded, so only its outline can be checked. */
export function checkScope(scope: JsonObject | undefined): void {
  for (const { path, at } of conditionsOfScope(scope)) {
    if (path.length < 2 || (path[0] !== 'tags' && path[0] !== 'event')) {
      throw new InputError('a scope tests members of "tags" and "event"', at);
    }
  }
}

/** False if the scope tests a tag that does not exist: an exclusion by that tag would keep nobody out. */
export function scopeHasItsTags(scope: JsonObject | undefined, tags: ReadonlyMap<string, TagType>): boolean {
  return conditionsOfScope(scope).every(
    ({ path: [root, ...name] }) => root !== 'tags' || tags.has(name.join('.')),
  );
}
