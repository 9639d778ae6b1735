import { passes } from '../../shared/filter/evaluate.ts';
import type { Filter } from '../../shared/filter/filter.ts';
import type { JsonObject } from '../../shared/json.ts';
import type { Match } from '../core/match.ts';
import { compilePatterns } from '../core/rules/rule.ts';
import type { Shard } from '../core/shard.ts';

const compiled = new WeakMap<JsonObject, Filter>();

/** If its subscriber has changed since a match fired, the match must pass the scope in force, on today's tags. */
export function isStillInScope(match: Match, shard: Shard): boolean {
  const { book, number } = shard.config;
  const { subscriber } = book.history;
  if ((subscriber.changedAt(match.subscriber, number) ?? 0) <= match.configNumber) return true;
  const scope = subscriber.at(match.subscriber, number)?.grants.scope;
  if (scope === undefined) return true;
  const filter = compiled.get(scope) ?? compilePatterns(scope);
  compiled.set(scope, filter);
  return passes(filter, { event: match.data.event, tags: shard.tagsOf(match) });
}
