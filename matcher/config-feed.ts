import { type ConfigRecord, decodeConfigRecord } from '../shared/config/config-record.ts';
import { PublishedConfig } from '../shared/config/published-config.ts';
import type { Fetched } from '../shared/kafka/log.ts';
import { Condition } from '../shared/runtime/condition.ts';
import { TOPICS } from '../shared/topics.ts';
import { RuleBook } from './core/rules/rule-book.ts';
import type { WorkerContext } from './ports.ts';
import { TopicTail } from './topic-tail.ts';

/** Keeps the worker's rule book up with the config topic. */
export class ConfigFeed {
  readonly book = new RuleBook();
  readonly changed = new Condition();
  private readonly tail: TopicTail;

  constructor(worker: WorkerContext) {
    this.tail = new TopicTail(worker, TOPICS.config);
  }

  /** Nothing is applied before the topic's end. */
  async load(signal: AbortSignal): Promise<void> {
    const published = new PublishedConfig();
    await this.tail.load(signal, (fetched) => {
      for (const record of recordsOf(fetched)) published.add(record);
    });
    for (const change of published.changes) this.book.apply(change);
    this.book.forgetBefore(published.horizon);
  }

  follow(signal: AbortSignal): Promise<void> {
    return this.tail.follow(signal, (fetched) => {
      const records = recordsOf(fetched);
      for (const record of records) {
        this.apply(record);
      }
      if (records.length > 0) this.changed.notify();
    });
  }

  /** Resolves once the book has every change that was published before the call. */
  catchUp(signal: AbortSignal): Promise<void> {
    return this.tail.catchUp(signal);
  }

  async waitFor(configNumber: number, signal: AbortSignal): Promise<void> {
    await this.changed.until(() => this.book.latestNumber >= configNumber, signal);
    signal.throwIfAborted();
  }

  private apply(record: ConfigRecord): void {
    if (record.type === 'forgotten') return;
    const expected = this.book.latestNumber + 1;
    const mustHave = record.type === 'horizon' ? record.number : record.change.number - 1;
    if (mustHave >= expected) {
      throw new Error(
        `change ${expected} was compacted away before this matcher read it; it must start afresh`,
      );
    }
    if (record.type === 'horizon') this.book.forgetBefore(record.number);
    else if (record.change.number === expected) this.book.apply(record.change);
  }
}

function recordsOf(fetched: Fetched): ConfigRecord[] {
  const records: ConfigRecord[] = [];
  fetched.forEach((record) => {
    records.push(decodeConfigRecord(record));
  });
  return records;
}
