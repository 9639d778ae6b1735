import type { Change } from '../../../shared/config/change.ts';
import { compilePatterns, tagsIn } from './rule.ts';

/**
 * The tags that subscribers' scopes test. A held match is judged by the scope in force at its shard's config, even
 * when no rule is left to read that scope's tags. So a tag counts until no config that can be read has such a scope.
 */
export class ScopeTags {
  /** By tag: the change that brought it, the subscribers who test it now, and the change at which the last one ceased to. */
  private readonly uses = new Map<string, { from: number; subscribers: Set<string>; until: number }>();

  apply({ key, value, number }: Extract<Change, { kind: 'subscriber' }>): void {
    for (const use of this.uses.values()) if (use.subscribers.delete(key)) use.until = number;
    for (const tag of tagsIn(compilePatterns(value?.grants.scope))) {
      const use = this.uses.get(tag) ?? { from: number, subscribers: new Set<string>(), until: number };
      use.subscribers.add(key);
      this.uses.set(tag, use);
    }
  }

  /** Leaves out the tags that are first tested after config `through`. */
  through(through: number): string[] {
    return [...this.uses].flatMap(([tag, { from }]) => (from <= through ? [tag] : []));
  }

  forgetBefore(horizon: number): void {
    for (const [tag, { subscribers, until }] of this.uses)
      if (subscribers.size === 0 && until <= horizon) this.uses.delete(tag);
  }
}
