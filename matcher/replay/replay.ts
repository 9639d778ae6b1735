import type { Change, SourceConfig } from '../../shared/config/change.ts';
import { decodeEntry } from '../../shared/shard-log/entry.ts';
import type { DecodedEvent } from '../../shared/sources/event.ts';
import type { SourceStatus } from '../../shared/status/status-record.ts';
import type { Store } from '../../shared/storage/store.ts';
import type { Lane } from '../core/events/event.ts';
import { PackReader } from '../core/events/pack.ts';
import type { Match } from '../core/match.ts';
import { RuleBook } from '../core/rules/rule-book.ts';
import { Shard } from '../core/shard.ts';
import { type CloudEvent, toCloudEvent } from '../delivery/cloud-event.ts';
import { Packer } from '../intake/packer.ts';
import { ConfigLoader } from '../runtime/config-loader.ts';
import { Geography } from '../runtime/geography.ts';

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
}

/** The production core over events from anywhere, in any order. The clock starts once all are in. */
export class Replay {
  private readonly shard: Shard;
  private readonly matches: Match[];
  private readonly feeds = new Map<string, Feed>();

  private constructor(shard: Shard, matches: Match[]) {
    this.shard = shard;
    this.matches = matches;
  }

  /** `store` has the cell table and the one-shard tag sets that the changes name. */
  static async open(changes: readonly Change[], store: Store): Promise<Replay> {
    const book = new RuleBook();
    for (const change of changes) book.apply(change);
    const loader = new ConfigLoader({ book, store, geography: new Geography(book, store) }, 0);
    const matches: Match[] = [];
    return new Replay(
      new Shard(await loader.load(book.latestNumber), (match) => matches.push(match)),
      matches,
    );
  }

  add(sourceId: string, event: DecodedEvent): void {
    const feed = this.feedOf(sourceId);
    if (feed.eventCount % EVENTS_PER_SAMPLE === 0) feed.sampledTimesMs.push(event.timeMs);
    feed.newestMs = Math.max(feed.newestMs, event.timeMs);
    feed.packer.add(event, FILE_LANE, feed.eventCount++);
    feed.packer.endRecord();
    if (feed.packer.sealedBytes > 0) this.ingest(feed);
  }

  /** Runs each source's clock through `untilMs`, or else through that source's last event. */
  *run(untilMs?: number): Iterable<CloudEvent> {
    for (const feed of this.feeds.values()) {
      this.ingest(feed);
      const endMs = (untilMs ?? feed.newestMs) + 1;
      const stepsMs = feed.sampledTimesMs
        .sort((a, b) => a - b)
        .filter((timeMs, index) => index % (EVENTS_PER_STEP / EVENTS_PER_SAMPLE) === 0 && timeMs < endMs);
      for (const clockMs of [...stepsMs, endMs]) {
        this.shard.advance({ sourceSerial: feed.config.serial, configNumber: 0, clockMs, stalledAtMs: null });
        for (const match of this.matches.splice(0)) yield this.render(match, feed.config);
      }
    }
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
    const subscriber = book.history.subscriber.at(match.subscriber, number);
    if (subscriber === undefined) throw new Error(`a match names the missing subscriber ${match.subscriber}`);
    return toCloudEvent(match, subscriber, source.body);
  }

  private feedOf(sourceId: string): Feed {
    let feed = this.feeds.get(sourceId);
    if (feed === undefined) {
      const { book, number } = this.shard.config;
      const config = book.history.source.at(sourceId, number);
      if (config === undefined) throw new Error(`there is no source ${sourceId}`);
      const packer = new Packer({ sourceSerial: config.serial, configNumber: number }, 1);
      feed = { config, packer, eventCount: 0, newestMs: 0, sampledTimesMs: [] };
      this.feeds.set(sourceId, feed);
    }
    return feed;
  }
}
