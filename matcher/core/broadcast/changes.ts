/** Which changes of config matter to an open broadcast. Another subscriber's never do. */
import { ownedKey } from '../../../shared/config/change.ts';
import { isVisitKind } from '../../../shared/model/scenario.ts';
import { audienceKeysOf } from '../rules/audiences.ts';
import type { Rule } from '../rules/rule.ts';
import type { AppliedChange, RuleBook } from '../rules/rule-book.ts';
import type { ShardConfig } from '../rules/shard-config.ts';
import type { Broadcast } from './broadcast.ts';

/** Whether its subscription has been paused or deleted by that config, even if it has come back since. */
export function isEndedAt(
  configNumber: number,
  { template, activation }: Broadcast,
  book: RuleBook,
): boolean {
  const key = ownedKey(template.subscriber, template.data.subscription);
  return book.entities.subscription.at(key, configNumber)?.activation !== activation;
}

/** Whether the change can begin, alter or end the visits that the rule looks at. */
export function altersVisits({ kind, key }: AppliedChange, { scenario, subscription }: Rule): boolean {
  if (kind === 'cells') return isVisitKind(scenario.kind);
  const { subscriber, body } = subscription;
  return kind === 'fence' && (body.params.fences ?? []).some((id) => ownedKey(subscriber, id) === key);
}

/** Whether a subject may be judged otherwise after the change than under `config`, in which the rule is in force. */
export function altersVerdicts(change: AppliedChange, rule: Rule, { book, number }: ShardConfig): boolean {
  const { entities } = book;
  const { subscription, scenario, tagsRead } = rule;
  const { kind, key } = change;
  const versions = [number, change.number];
  switch (kind) {
    case 'subscription':
      return key === ownedKey(subscription.subscriber, subscription.id);
    case 'subscriber': {
      const grantsAt = (at: number): string => JSON.stringify(entities.subscriber.at(key, at)?.grants);
      return key === subscription.subscriber && grantsAt(number) !== grantsAt(change.number);
    }
    case 'audience':
      return audienceKeysOf(subscription).includes(key);
    case 'scenario':
      return key === subscription.body.scenario;
    case 'source':
      return (
        key === scenario.source ||
        tagsRead.some((tag) => entities['live-tag'].at(tag, number)?.body.source === key)
      );
    case 'live-tag':
      return tagsRead.includes(key);
    case 'tag-set':
      return versions.some((at) =>
        entities['tag-set'].at(key, at)?.tags.some(({ name }) => tagsRead.includes(name)),
      );
    case 'opt-out-list':
      return !rule.isOptOutExempt;
    default:
      return altersVisits(change, rule);
  }
}
