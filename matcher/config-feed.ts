import type { Change } from '../shared/config/change.ts';
import { type ConfigRecord, decodeConfigRecord } from '../shared/config/config-record.ts';
import { follow, readToEnd } from '../shared/kafka/follow.ts';
import type { Fetched, Reader } from '../shared/kafka/log.ts';
import { Condition } from '../shared/runtime/condition.ts';
import { TOPICS } from '../shared/topics.ts';
import { RuleBook } from './core/rules/rule-book.ts';
import type { WorkerContext } from './ports.ts';

/** Keeps the worker's rule book up with the config topic. */
export class ConfigFeed {
  readonly book = new RuleBook();
  readonly changed = new Condition();
  private readonly reader: Reader;
  private readonly log: WorkerContext['log'];
  private offset = 0;

  constructor({ kafka, log }: WorkerContext) {
    this.reader = kafka.openReader({ maxWaitMs: 5000 });
    this.log = log;
  }

  /** Compaction leaves gaps, so part of the topic is no config at all: nothing is applied before its end. */
  async load(signal: AbortSignal): Promise<void> {
    const changes = new Map<number, Change>();
    let horizon = 0;
    this.offset = await readToEnd(this.reader, this.position(signal), (fetched) => {
      for (const record of recordsOf(fetched)) {
        if (record.type === 'change') changes.set(record.change.number, record.change);
        else if (record.type === 'forgotten') changes.delete(record.number);
        else horizon = Math.max(horizon, record.number);
      }
    });
    for (const change of [...changes.values()].sort((a, b) => a.number - b.number)) this.book.apply(change);
    this.book.forgetBefore(horizon);
  }

  follow(signal: AbortSignal): Promise<void> {
    return follow(this.reader, this.position(signal), (fetched) => {
      const records = recordsOf(fetched);
      for (const record of records) {
        if (record.type === 'horizon') this.book.forgetBefore(record.number);
        else if (record.type === 'change') this.apply(record.change);
      }
      if (records.length > 0) this.changed.notify();
    });
  }

  async waitFor(configNumber: number, signal: AbortSignal): Promise<void> {
    await this.changed.until(() => this.book.latestNumber >= configNumber, signal);
    signal.throwIfAborted();
  }

  private apply(change: Change): void {
    const expected = this.book.latestNumber + 1;
    if (change.number > expected) {
      throw new Error(
        `change ${expected} was compacted away before this matcher read it; it must start afresh`,
      );
    }
    if (change.number === expected) this.book.apply(change);
  }

  private position(signal: AbortSignal): Parameters<typeof follow>[1] {
    return { topic: TOPICS.config, partition: 0, offset: this.offset, signal, log: this.log };
  }
}

function recordsOf(fetched: Fetched): ConfigRecord[] {
  const records: ConfigRecord[] = [];
  fetched.forEach((record) => {
    records.push(decodeConfigRecord(record));
  });
  return records;
}
