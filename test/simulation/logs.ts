import { decodeHead } from '../../matcher/runtime/checkpoint-format.ts';
import { ancestorOf, shardsOf } from '../../shared/layout.ts';
import { decodeEntry } from '../../shared/shard-log/entry.ts';
import { topicsOf } from '../../shared/topics.ts';

const isHeld = ({ key, value }) => String(key).startsWith('held/') && value !== null;

/** The shards' logs and checkpoints, as someone sees them who can look into the broker, and into its past. */
export class Logs {
  #decoded = new Map();

  constructor(broker, relay) {
    Object.assign(this, { broker, relay });
  }

  /** For each shard, all that counts for its subjects: each ancestor's log up to its split, and then its own. */
  ofShards() {
    const cuts = this.relay.changes.filter(({ kind, value }) => kind === 'layout' && value.fromShardCount);
    return shardsOf(this.relay.layout).map((id) => {
      const inherited = cuts.flatMap(({ number, value }) => {
        const entries = this.#entriesOf(ancestorOf(id, value.fromShardCount));
        const cutAt = entries.findIndex(({ configNumber }) => configNumber >= number);
        return cutAt < 0 ? entries : entries.slice(0, cutAt);
      });
      return { id, entries: [...inherited, ...this.#entriesOf(id)] };
    });
  }

  /** The shards themselves may be far behind: only their logs must have the clock. */
  haveClock({ serial }, clockMs) {
    return this.ofShards().every(({ entries }) =>
      entries.some((entry) => entry.sourceSerial === serial && entry.clockMs === clockMs),
    );
  }

  get endOffsets() {
    return this.broker.topics.get(topicsOf(this.relay.layout).shardLog).map(({ endOffset }) => endOffset);
  }

  /** Whether every shard has checkpointed its log that far, holding nothing. */
  areCheckpointedTo(offsets) {
    return this.broker.topics.get(topicsOf(this.relay.layout).changelog).every(({ records }, shard) => {
      const latest = new Map(records.map((record) => [String(record.key), record]));
      if ([...latest.values()].some(isHeld) || !latest.has('head')) return false;
      return decodeHead(latest.get('head').value).logOffset >= offsets[shard];
    });
  }

  /** Whether any shard's checkpoint was followed by one of an earlier state, or of another history. */
  get hasGoneBack() {
    return this.#changelogs.some((records) => {
      const heads = records.filter(({ key }) => String(key) === 'head').map(({ value }) => decodeHead(value));
      return heads
        .slice(1)
        .some((head, at) => head.lineage !== heads[at].lineage || head.logOffset < heads[at].logOffset);
    });
  }

  get heldParcelCount() {
    return this.#changelogs.flat().filter(isHeld).length;
  }

  /** Whether the first checkpoint of any of the layout's shards holds matches. */
  hasInheritedHeld(layout) {
    return this.broker.topics.get(topicsOf(layout).changelog).some(({ history }) =>
      history
        .slice(
          0,
          history.findIndex(({ key }) => String(key) === 'head'),
        )
        .some(isHeld),
    );
  }

  /** All that was ever written, for each shard of each layout. */
  get #changelogs() {
    return [...this.broker.everyTopic].flatMap(([name, partitions]) =>
      name.includes('changelog') ? partitions.map(({ history }) => history) : [],
    );
  }

  #entriesOf(id) {
    const partition = this.broker.everyTopic.get(topicsOf(id).shardLog)[id.index];
    const entries = this.#decoded.get(partition) ?? [];
    this.#decoded.set(partition, entries);
    entries.push(...partition.history.slice(entries.length).map(({ value }) => decodeEntry(value)));
    return entries;
  }
}
