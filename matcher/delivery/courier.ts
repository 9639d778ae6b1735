import { toBatches } from '../../shared/kafka/append-in-order.ts';
import { type Appender, type OutgoingRecord, UnknownTopicError } from '../../shared/kafka/log.ts';
import { AVRO_CONTENT_TYPE, encodeAvroMatch, MATCH_AVRO_FINGERPRINT } from '../../shared/model/match-avro.ts';
import { shardOf } from '../../shared/subject.ts';
import { toCloudEvent } from '../core/delivery/cloud-event.ts';
import { newestCatalogOf } from '../core/delivery/newest-catalog.ts';
import { isAllowedByNewest } from '../core/delivery/policy.ts';
import type { Match } from '../core/match.ts';
import type { RuleBook } from '../core/rules/rule-book.ts';
import type { MatcherKafka } from '../ports.ts';

const HEADERS = { 'content-type': 'application/cloudevents+json' };

export interface SendOutcome {
  /** To be tried again, in order. */
  unsent: Match[];
  /** Nobody may receive these any more. */
  dropped: Match[];
  error?: unknown;
}

/** Writes matches to subscribers' topics, under the newest grants that this matcher knows. */
export class Courier {
  private readonly kafka: Pick<MatcherKafka, 'admin' | 'openAppender'>;
  /** Its own connections, so that a slow subscriber's topic never delays Weir's internal ones. */
  private readonly appender: Appender;
  private readonly book: RuleBook;
  private readonly partitionCounts = new Map<string, Promise<number>>();

  constructor(kafka: Pick<MatcherKafka, 'admin' | 'openAppender'>, book: RuleBook) {
    this.kafka = kafka;
    this.appender = kafka.openAppender();
    this.book = book;
  }

  /** One attempt. Never rejects. */
  async send(topic: string, matches: readonly Match[]): Promise<SendOutcome> {
    const outcome: SendOutcome = { unsent: [], dropped: [] };
    let partitionCount = 1;
    try {
      partitionCount = await this.partitionCountOf(topic);
    } catch (error) {
      outcome.error = error;
    }

    const partitions: (OutgoingRecord & { match: Match })[][] = Array.from(
      { length: partitionCount },
      () => [],
    );
    for (const match of matches) {
      const record = this.render(match);
      if (record === undefined) outcome.dropped.push(match);
      // By the key as the subscriber sees it, so that the partition tells nothing of a plain id.
      else partitions[shardOf(record.key, partitionCount)].push({ ...record, match });
    }
    await Promise.all(
      partitions.map(async (records, partition) => {
        for (const batch of toBatches(records)) {
          if (outcome.error === undefined) {
            try {
              await this.appender.append(topic, partition, batch);
              continue;
            } catch (error) {
              outcome.error = error;
            }
          }
          for (const { match } of batch) outcome.unsent.push(match);
        }
      }),
    );

    if (outcome.error === undefined) return outcome;
    this.partitionCounts.delete(topic);
    const isAbandoned = outcome.error instanceof UnknownTopicError && !this.isInUse(topic);
    return isAbandoned ? { unsent: [], dropped: outcome.dropped.concat(outcome.unsent) } : outcome;
  }

  private render(match: Match): (OutgoingRecord & { key: string }) | undefined {
    const { history, latestNumber } = this.book;
    const subscriber = history.subscriber.at(match.subscriber, latestNumber);
    const source = history.source.at(match.source, latestNumber);
    if (!subscriber || !source || !isAllowedByNewest(match, this.book)) return undefined;
    const event = toCloudEvent(match, subscriber, source.body, newestCatalogOf(this.book));
    if (match.format !== 'avro')
      return { key: event.subject, value: JSON.stringify(event), headers: HEADERS };
    const headers = {
      'content-type': AVRO_CONTENT_TYPE,
      'weir-subscription': match.data.subscription,
      'weir-schema-sha256': MATCH_AVRO_FINGERPRINT,
    };
    return { key: event.subject, value: encodeAvroMatch(event), headers };
  }

  /** The gateway creates a missing topic again only while a subscription names it. */
  private isInUse(topic: string): boolean {
    const { history, latestNumber } = this.book;
    return [...history.subscription.allAt(latestNumber).values()].some((each) => each.topic === topic);
  }

  private partitionCountOf(topic: string): Promise<number> {
    let count = this.partitionCounts.get(topic);
    if (count === undefined) {
      count = this.kafka.admin.partitionCounts([topic]).then((counts) => {
        const found = counts.get(topic);
        if (found === undefined) throw new UnknownTopicError(`there is no topic ${topic}`);
        return found;
      });
      this.partitionCounts.set(topic, count);
    }
    return count;
  }
}
