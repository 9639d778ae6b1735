/** The lifetimes that follow from what is subscribed: of cooldowns, and of silences. */
import { READING_LIFETIME_MS } from '../../../shared/model/lifetimes.ts';
import { cooldownMsOf } from '../rules/rule.ts';
import type { ShardConfig } from '../rules/shard-config.ts';

type Config = Pick<ShardConfig, 'book' | 'number'>;

interface SubscribedLifetimes {
  cooldownMsBySerial: Map<number, number>;
  /** By scenario id, where a subscription, even a paused one, waits for longer than a reading lasts. */
  longSilencesMs: Map<string, number>;
}

/** Worked out only when something may expire, since it takes a pass over all subscriptions. */
const known = new WeakMap<Config, SubscribedLifetimes>();

export function subscribedLifetimesOf(config: Config): SubscribedLifetimes {
  let lifetimes = known.get(config);
  if (lifetimes !== undefined) return lifetimes;
  lifetimes = { cooldownMsBySerial: new Map(), longSilencesMs: new Map() };
  for (const subscription of config.book.entities.subscription.allAt(config.number).values()) {
    const { scenario, params } = subscription.body;
    const waitMs = 1000 * (params.seconds ?? 0);
    lifetimes.cooldownMsBySerial.set(subscription.serial, cooldownMsOf(subscription));
    if (waitMs > (lifetimes.longSilencesMs.get(scenario) ?? READING_LIFETIME_MS))
      lifetimes.longSilencesMs.set(scenario, waitMs);
  }
  known.set(config, lifetimes);
  return lifetimes;
}

/** Whether some state may last longer under the later config. What has ended must then be dropped first. */
export function lengthensLifetimes(earlierNumber: number, { book, number }: Config): boolean {
  const { subscription: subscriptions, 'live-tag': liveTags } = book.entities;
  return book.changesBetween(earlierNumber, number).some(({ kind, key }) => {
    if (kind === 'live-tag') {
      const [before, after] = [liveTags.at(key, earlierNumber)?.body, liveTags.at(key, number)?.body];
      return before && after && 'days' in before && 'days' in after && after.days > before.days;
    }
    const after = kind === 'subscription' ? subscriptions.at(key, number) : undefined;
    if (after === undefined) return false;
    const before = subscriptions.at(key, earlierNumber) ?? after;
    return (
      cooldownMsOf(after) > cooldownMsOf(before) ||
      1000 * (after.body.params.seconds ?? 0) > READING_LIFETIME_MS
    );
  });
}
