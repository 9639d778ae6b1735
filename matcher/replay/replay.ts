import type { Change, SourceConfig } from '../../shared/config/change.ts';
import { ConfigLoader } from '../../shared/config/config-loader.ts';
import { decodeEntry } from '../../shared/shard-log/entry.ts';
import type { DecodedEvent } from '../../shared/sources/event.ts';
import type { SourceStatus } from '../../shared/status/status-record.ts';
import { ONLY_SHARD } from '../../shared/storage/shard-files.ts';
import type { Store } from '../../shared/storage/store.ts';
import { type CloudEvent, toCloudEvent } from '../core/delivery/cloud-event.ts';
import { newestCatalogOf } from '../core/delivery/newest-catalog.ts';
import type { Lane } from '../core/events/event.ts';
import { PackReader } from '../core/events/pack.ts';
import type { Match } from '../core/match.ts';
import { RuleBook } from '../core/rules/rule-book.ts';
import { ShardConfigBuilder } from '../core/rules/shard-config-builder.ts';
import { Shard } from '../core/shard.ts';
import { Packer } from '../intake/packer.ts';
import { runInStep } from './in-step.ts';

const FILE_LANE: Lane = { topic: 'file', partition: 0, epoch: 0 };
/** The clock moves about this many events at a time, so that matches need not all wait in memory. */
const EVENTS_PER_STEP = 200_000;
const EVENTS_PER_SAMPLE = 1000;

interface Feed {
  config: SourceConfig;
  packer: Packer;
  eventCount: number;
  newestMs: number;
  sampledTimesMs: number[];
  /** Its events, if the clocks must run in step. */
  held: DecodedEvent[];
}

/** The production core over events from anywhere, in any order. The clock starts once all are in. */
export class Replay {
  private readonly shard: Shard;
  private readonly matches: Match[];
  /** Sources affect each other only through live tags. */
  private readonly isInStep: boolean;
  private readonly feeds = new Map<string, Feed>();

  private constructor(shard: Shard, matches: Match[]) {
    this.shard = shard;
    this.matches = matches;
    const { book, number } = shard.config;
    this.isInStep =
      book.entities['live-tag'].allAt(number).size > 0 && book.entities.source.allAt(number).size > 1;
  }

  /** `store` has the cell table and the one-shard tag sets that the changes name. */
  static async open(changes: readonly Change[], store: Store): Promise<Replay> {
    const book = new RuleBook();
    for (const change of changes) book.apply(change);
    const loader = new ConfigLoader(new ShardConfigBuilder(book), store, ONLY_SHARD);
    const matches: Match[] = [];
    return new Replay(
      new Shard(await loader.load(book.latestNumber), (match) => matches.push(match)),
      matches,
    );
  }

  add(sourceId: string, event: DecodedEvent): void {
    const feed = this.feedOf(sourceId);
    if (!this.isInStep && feed.eventCount % EVENTS_PER_SAMPLE === 0) feed.sampledTimesMs.push(event.timeMs);
    feed.newestMs = Math.max(feed.newestMs, event.timeMs);
    const { subject, timeMs, cell, lon, lat, fieldsJson } = event;
    if (this.isInStep) feed.held.push({ subject, timeMs, cell, lon, lat, fieldsJson });
    else this.pack(feed, event);
  }

  private pack(feed: Feed, event: DecodedEvent): void {
    feed.packer.add(event, FILE_LANE, feed.eventCount++);
    feed.packer.endRecord();
    if (feed.packer.sealedBytes > 0) this.ingest(feed);
  }

  /** Runs each source's clock through `untilMs`, or else through that source's last event. */
  *run(untilMs?: number): Iterable<CloudEvent> {
    // A source with no events has a clock too.
    const { book, number } = this.shard.config;
    if (untilMs !== undefined)
      for (const sourceId of book.entities.source.allAt(number).keys()) this.feedOf(sourceId);
    for (const _ of this.isInStep ? this.runTogether(untilMs) : this.runApart(untilMs)) {
      for (const match of this.matches.splice(0)) yield this.render(match, this.feedOf(match.source).config);
    }
  }

  private *runTogether(untilMs?: number): Iterable<void> {
    const steps = runInStep(
      [...this.feeds.values()].map((feed) => ({
        events: feed.held,
        endMs: (untilMs ?? feed.newestMs) + 1,
        ingest: (events) => {
          for (const event of events) this.pack(feed, event);
          this.ingest(feed);
        },
        advance: (clockMs) => this.advance(feed, clockMs),
      })),
    );
    for (const _ of steps) {
      // Only a source whose events have ended can be behind the others.
      this.shard.stopWaiting();
      yield;
    }
  }

  private *runApart(untilMs?: number): Iterable<void> {
    for (const feed of this.feeds.values()) {
      this.ingest(feed);
      const endMs = (untilMs ?? feed.newestMs) + 1;
      const stepsMs = feed.sampledTimesMs
        .sort((a, b) => a - b)
        .filter((timeMs, index) => index % (EVENTS_PER_STEP / EVENTS_PER_SAMPLE) === 0 && timeMs < endMs);
      for (const clockMs of [...stepsMs, endMs]) {
        this.advance(feed, clockMs);
        yield;
      }
    }
  }

  private advance({ config }: Feed, clockMs: number): void {
    this.shard.advance({ sourceSerial: config.serial, configNumber: 0, clockMs, stalledAtMs: null });
  }

  statusOf(sourceId: string): SourceStatus | undefined {
    return this.shard.sourceStatuses().find(({ serial }) => serial === this.feedOf(sourceId).config.serial);
  }

  private ingest({ packer }: Feed): void {
    for (const entry of packer.take().flat().map(decodeEntry)) {
      if (entry.type === 'pack') this.shard.ingest(new PackReader(entry.body));
    }
  }

  private render(match: Match, source: SourceConfig): CloudEvent {
    const { book, number } = this.shard.config;
    const subscriber = book.entities.subscriber.at(match.subscriber, number);
    if (subscriber === undefined) throw new Error(`a match names the missing subscriber ${match.subscriber}`);
    return toCloudEvent(match, subscriber, source.body, newestCatalogOf(book));
  }

  private feedOf(sourceId: string): Feed {
    let feed = this.feeds.get(sourceId);
    if (feed === undefined) {
      const { book, number } = this.shard.config;
      const config = book.entities.source.at(sourceId, number);
      if (config === undefined) throw new Error(`there is no source ${sourceId}`);
      const packer = new Packer({ sourceSerial: config.serial, configNumber: number }, 1);
      feed = { config, packer, eventCount: 0, newestMs: 0, sampledTimesMs: [], held: [] };
      this.feeds.set(sourceId, feed);
    }
    return feed;
  }
}
