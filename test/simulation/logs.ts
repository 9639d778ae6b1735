import { decodeHead } from '../../matcher/runtime/checkpoint-format.ts';
import { decodeEntry } from '../../shared/shard-log/entry.ts';
import { TOPICS } from '../../shared/topics.ts';

/** The shards' logs and checkpoints, as someone sees them who can look into the broker. */
export class Logs {
  #decoded = new Map();

  constructor(broker) {
    this.broker = broker;
  }

  /** For each shard, all that it is to apply. */
  ofShards() {
    return this.broker.topics
      .get(TOPICS.shardLog)
      .map((partition) => ({ entries: this.#entriesOf(partition) }));
  }

  /** The shards themselves may be far behind: only their logs must have the clock. */
  haveClock({ serial }, clockMs) {
    return this.ofShards().every(({ entries }) =>
      entries.some((entry) => entry.sourceSerial === serial && entry.clockMs === clockMs),
    );
  }

  /** Whether every shard has checkpointed the end of its log, holding nothing. */
  areAtRest() {
    const { broker } = this;
    return broker.topics.get(TOPICS.changelog).every(({ records }, shard) => {
      const latest = new Map(records.map(({ key, value }) => [String(key), value]));
      const isHolding = [...latest].some(([key, value]) => key.startsWith('held/') && value !== null);
      const { endOffset } = broker.partition(TOPICS.shardLog, shard);
      return !isHolding && latest.has('head') && decodeHead(latest.get('head')).logOffset === endOffset;
    });
  }

  get heldParcelCount() {
    const records = this.broker.topics.get(TOPICS.changelog).flatMap(({ history }) => history);
    return records.filter(({ key, value }) => String(key).startsWith('held/') && value !== null).length;
  }

  #entriesOf(partition) {
    const entries = this.#decoded.get(partition) ?? [];
    this.#decoded.set(partition, entries);
    entries.push(...partition.history.slice(entries.length).map(({ value }) => decodeEntry(value)));
    return entries;
  }
}
