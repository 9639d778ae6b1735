/**
 * To a rule, an audience is a filter. A list is a filter on a hidden tag, which is true for those on it and false
 * for all others. An exclusion asks for false, so a list that is somehow not there lets nobody through.
 */
import { type AudienceConfig, ownedKey, type SubscriptionConfig } from '../../../shared/config/change.ts';
import type { JsonObject } from '../../../shared/json.ts';
import type { TagRows } from '../../../shared/tags/tag-shard.ts';

/** Users' tags have trimmed names, so none can read this. */
export const listTag = ({ serial }: AudienceConfig): string => ` list ${serial}`;

export function listAsTag(list: Pick<TagRows, 'rowOf'>): TagRows {
  // One column for each version of a list: that is how a shard tells that its tags have changed.
  const column = { valueAt: (row: number): boolean => row === 1 };
  return { rowOf: (key) => (list.rowOf(key) < 0 ? 0 : 1), column: () => column };
}

export interface AudiencePatterns {
  required: JsonObject[];
  excluded: JsonObject | undefined;
}

export function audienceKeysOf({ subscriber, body }: SubscriptionConfig): string[] {
  return [body.audience, body.excludeAudience].flatMap((id) =>
    id === undefined ? [] : ownedKey(subscriber, id),
  );
}

/** Undefined if an audience is missing: the subscription then matches nobody. */
export function audiencePatterns(
  { subscriber, body }: SubscriptionConfig,
  find: (key: string) => AudienceConfig | undefined,
): AudiencePatterns | undefined {
  const patterns: AudiencePatterns = { required: [], excluded: undefined };
  for (const [id, isWanted] of [
    [body.audience, true],
    [body.excludeAudience, false],
  ] as const) {
    if (id === undefined) continue;
    const audience = find(ownedKey(subscriber, id));
    if (audience === undefined) return undefined;
    if ('directory' in audience) patterns.required.push({ tags: { [listTag(audience)]: [isWanted] } });
    else if (isWanted) patterns.required.push(audience.filter);
    else patterns.excluded = audience.filter;
  }
  return patterns;
}

/** Which subscriptions name each audience, so that a change to one of thousands does not visit them all. */
export class AudienceUsers {
  private readonly users = new Map<string, Set<string>>();

  of(audienceKey: string): string[] {
    return [...(this.users.get(audienceKey) ?? [])];
  }

  replace(key: string, old: SubscriptionConfig | undefined, next: SubscriptionConfig | null): void {
    for (const audience of old ? audienceKeysOf(old) : []) {
      this.users.get(audience)?.delete(key);
      if (this.users.get(audience)?.size === 0) this.users.delete(audience);
    }
    for (const audience of next ? audienceKeysOf(next) : []) {
      this.users.set(audience, (this.users.get(audience) ?? new Set()).add(key));
    }
  }
}
