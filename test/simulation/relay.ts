import { encodeConfigRecord } from '../../shared/config/config-record.ts';
import { encodeMarker } from '../../shared/shard-log/entry.ts';
import { decodeStatusRecord } from '../../shared/status/status-record.ts';
import { TOPICS } from '../../shared/topics.ts';

/** The gateway's side: it publishes changes and markers, follows the status topic, and moves the horizon. */
export class Relay {
  changes = [];
  /** The newest record of each key. */
  status = new Map();
  horizon = 0;
  #statusRead = 0;

  constructor(broker) {
    this.broker = broker;
  }

  publish(changes) {
    const numbered = changes.map((change, index) => ({ ...change, number: this.changes.length + index + 1 }));
    this.changes.push(...numbered);
    this.#write(numbered.map((change) => ({ type: 'change', change })));
    for (const partition of this.broker.topics.get(TOPICS.shardLog)) {
      partition.append([{ key: null, value: encodeMarker(this.changes.length) }]);
    }
    return this.changes.length;
  }

  reports(type) {
    const { history } = this.broker.partition(TOPICS.status, 0);
    for (const { key, value } of history.slice(this.#statusRead))
      this.status.set(String(key), decodeStatusRecord(value));
    this.#statusRead = history.length;
    return [...this.status.values()].filter((record) => record.type === type);
  }

  moveHorizon() {
    const shards = this.reports('shard');
    const horizon = Math.min(...shards.map((shard) => shard.checkpointedConfigNumber));
    if (shards.length < this.broker.topics.get(TOPICS.shardLog).length || horizon <= this.horizon) return;
    this.horizon = horizon;
    const old = this.changes.slice(0, horizon);
    const isNeeded = (change) =>
      change.value !== null &&
      old.findLast(({ kind, key }) => kind === change.kind && key === change.key) === change;
    const forgotten = old
      .filter((change) => !isNeeded(change))
      .map(({ number }) => ({ type: 'forgotten', number }));
    this.#write([{ type: 'horizon', number: horizon }, ...forgotten]);
  }

  #write(records) {
    this.broker.partition(TOPICS.config, 0).append(records.map(encodeConfigRecord), true);
  }
}
