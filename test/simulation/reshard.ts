/** A resharding, by the gateway's own steps on Kafka. The relay stands in for its database. */
import {
  copyMarks,
  createTopics,
  deleteEarlierTopics,
} from '../../gateway/operations/cluster/layout-topics.ts';
import { LAYOUT_KEY } from '../../shared/config/change.ts';
import { layoutOf } from '../../shared/layout.ts';
import { retry } from '../../shared/runtime/retry.ts';
import { TOPICS } from '../../shared/topics.ts';
import { DELIVERY_TOPICS, SOURCES } from './story.ts';

const log = { warn() {} };

/** Resolves once the earlier layout's topics are gone. */
export async function reshard({ world, broker, relay, fleet, logs, trace, seen }, factor) {
  const { random } = world;
  const from = layoutOf(relay.layout, relay.layout.shardCount);
  const to = layoutOf(from, from.shardCount * factor);
  const servers = { kafka: broker.client(), log };
  const recordLayout = (value) => relay.publish([{ kind: 'layout', key: LAYOUT_KEY, value }]);
  const isUnsplit = () => relay.layout.shardCount === from.shardCount;
  const dawdle = () => world.sleep(random.pick([0, 0, 300, 3000]));
  const split = new AbortController();

  const isUnsplitSlowly = () => Promise.resolve(isUnsplit()).finally(dawdle);
  const copy = () =>
    copyMarks(servers, { from, to, isUnsplit: isUnsplitSlowly }, new AbortController().signal);

  /** Undisturbed, what follows the split takes a second, which the usual faults would seldom strike. */
  function disturb() {
    for (let count = random.below(3); count > 0; count--)
      world.after(random.between(0, 900), null, () => fleet.injectFault(DELIVERY_TOPICS, SOURCES));
    if (random.chance(0.7)) return;
    // The matchers hear of it late, and go on filling the earlier logs, while a slow gateway comes to read the marks.
    const deafMs = random.between(500, 3000);
    broker.unreadableTopics.add(TOPICS.config);
    world.after(deafMs, null, () => broker.unreadableTopics.delete(TOPICS.config));
    world.after(random.below(deafMs), null, () => copy().catch(() => {}));
  }

  /** Two gateways race, and the one that loses may be anywhere in its steps. */
  async function gateway() {
    await dawdle();
    await createTopics(servers, from, to);
    await copy();
    await dawdle();
    if (!isUnsplit()) return;
    trace(`SPLIT from ${from.shardCount} shards to ${to.shardCount}`);
    recordLayout({ ...to, fromShardCount: from.shardCount });
    split.abort();
    disturb();
  }
  for (let count = 0; count < 2; count++)
    retry({ what: 'split', signal: split.signal, log }, gateway).catch(() => {});

  await world.until('every heir to report', () => relay.status.layout.shardCount === to.shardCount, 600_000);
  seen.reshardings++;
  if (logs.hasInheritedHeld(to)) seen.reshardingsWithHeld++;
  await dawdle();
  trace(`END of the ${from.shardCount} shards`);
  recordLayout(to);
  await dawdle();
  await retry({ what: 'delete', signal: new AbortController().signal, log }, () =>
    deleteEarlierTopics(servers, to),
  );
}
