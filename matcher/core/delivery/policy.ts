/** Whether a match may still be delivered. It may have waited for days, while grants shrank and people opted out. */
import { ownedKey } from '../../../shared/config/change.ts';
import { passes } from '../../../shared/filter/evaluate.ts';
import type { Filter } from '../../../shared/filter/filter.ts';
import type { JsonObject } from '../../../shared/json.ts';
import { watchedField } from '../../../shared/model/scenario.ts';
import { grantedFields, isGranted } from '../../../shared/model/subscriber.ts';
import type { Match } from '../match.ts';
import { hasOptedOut } from '../rules/opt-outs.ts';
import { compilePatterns, hashOfScope } from '../rules/rule.ts';
import type { RuleBook } from '../rules/rule-book.ts';
import type { Shard } from '../shard.ts';

export interface DeliveryPolicy {
  allows(match: Match): boolean;
  /** While this stays the same, so do the answers. */
  revision(): number;
}

/** What can be decided by the newest config that this matcher knows, however far behind a shard is. */
export function isAllowedByNewest(match: Match, book: RuleBook): boolean {
  const { entities, latestNumber } = book;
  const subscriber = entities.subscriber.at(match.subscriber, latestNumber);
  const source = entities.source.at(match.source, latestNumber);
  if (!subscriber || !source || !isGranted(subscriber.grants.scenarios, match.scenario)) return false;
  if (!subscriber.grants.optOutExempt && entities['opt-out'].at(match.subject, latestNumber)) return false;
  // `total`, and the fact of a change or a crossing, reveal the field that the scenario follows.
  const scenario = entities.scenario.at(match.scenario, latestNumber);
  const watched = scenario && watchedField(scenario.body);
  if (watched !== undefined && !grantedFields(source.body, subscriber.grants).includes(watched)) return false;
  return isFenceStillAllowed(match.data.fence, match, book);
}

/** Only the fences that existed were judged by the new limits, so a match of any other is refused. */
export function isFenceStillAllowed(
  fence: string | undefined,
  match: Pick<Match, 'subscriber' | 'configNumber'>,
  { entities, latestNumber }: RuleBook,
): boolean {
  const fenceReview = entities.subscriber.at(match.subscriber, latestNumber)?.fenceReview;
  if (fence === undefined || fenceReview === undefined || match.configNumber >= fenceReview.configNumber)
    return true;
  const definedAt = entities.fence.changedAt(ownedKey(match.subscriber, fence), latestNumber) ?? Infinity;
  return definedAt <= match.configNumber && !fenceReview.forbidden.includes(fence);
}

const compiledScopes = new WeakMap<JsonObject, Filter>();

/**
 * The whole policy, for a held match and an archived one alike. What needs the shard's own tags and lists goes by the
 * config in force there. `fitsScope` is asked only if the subscriber has a scope.
 */
export function mayBeDelivered(
  match: Match,
  shard: Shard,
  fitsScope: (scope: JsonObject) => boolean,
): boolean {
  const { book, number } = shard.config;
  const { scope, optOutExempt } = book.entities.subscriber.at(match.subscriber, number)?.grants ?? {};
  return (
    isAllowedByNewest(match, book) &&
    (optOutExempt || !hasOptedOut(match.subject, shard.config)) &&
    (scope === undefined || fitsScope(scope))
  );
}

/** A held match passed the scope when it was made, so only another one can keep it out. */
function mayHeldBeDelivered(match: Match, shard: Shard): boolean {
  const { book, number } = shard.config;
  return mayBeDelivered(
    match,
    shard,
    (scope) =>
      match.scopeHash === hashOfScope(scope) ||
      (book.entities.subscriber.changedAt(match.subscriber, number) ?? 0) <= match.configNumber ||
      isInScope(match, scope, shard),
  );
}

export function isInScope(match: Match, scope: JsonObject, shard: Shard): boolean {
  const filter = compiledScopes.get(scope) ?? compilePatterns(scope);
  compiledScopes.set(scope, filter);
  return passes(filter, { event: match.data.event, tags: shard.tagsOf(match) });
}

export function policyOf(shard: () => Shard): DeliveryPolicy {
  return {
    allows: (match) => mayHeldBeDelivered(match, shard()),
    revision() {
      // A change counts twice: when the book has it, and when the shard has.
      const { book, number } = shard().config;
      return 2 * book.lastPolicyChange + Number(number >= book.lastPolicyChange);
    },
  };
}
