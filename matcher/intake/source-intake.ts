import { locationOf } from '../../shared/model/source-cluster.ts';
import { retry, sleep } from '../../shared/runtime/retry.ts';
import { runTogether, Task } from '../../shared/runtime/task.ts';
import type { IntakeReport } from '../../shared/status/heartbeat.ts';
import { intakeGroup } from '../../shared/topics.ts';
import type { ConfigFeed } from '../config-feed.ts';
import { type Lane, laneKey } from '../core/events/event.ts';
import type { IntakeContext } from '../ports.ts';
import { keepClock } from './clock-keeper.ts';
import { resendDeadLetters } from './dead-letter-lane.ts';
import { Dispatcher } from './dispatcher.ts';
import { FeedReporter } from './feed-reporter.ts';
import type { LaneContext } from './lane-context.ts';
import { LaneReader } from './lane-reader.ts';
import { Overlaps } from './overlap/overlaps.ts';
import { PrintLog } from './overlap/print-log.ts';
import { RecordPacker } from './record-packer.ts';
import { skipUnneeded } from './skip-unneeded.ts';
import { SourceTies, type ViewOf } from './source-ties.ts';
import { SourceTopics } from './source-topics.ts';
import type { SourceView } from './source-view.ts';

export type Partition = Pick<Lane, 'topic' | 'partition'>;

export interface IntakeOptions {
  /** By default it follows the shard count. */
  packWindowMs?: number | undefined;
  maxEventsAhead: number;
  maxEventsApart?: number;
}

export interface SourceContext {
  worker: IntakeContext;
  feed: ConfigFeed;
  /** Called after the first look at the source's partitions, and whenever they change. */
  onPartitions(): void;
  viewOf: ViewOf;
}

/** Giving up the wait only makes the next reader repeat some events. */
const HANDOVER_TIMEOUT_MS = 3000;
const MIRROR_INTERVAL_MS = 2000;
const PARTITION_CHECK_INTERVAL_MS = 2000;

/** Each window costs a pack and a step of the clock for every shard. This keeps those near a thousand a second. */
const defaultWindowMs = (shardCount: number): number => Math.min(500, Math.max(50, shardCount));

/** This matcher's share of one version of a source: some of its lanes, and perhaps its clock. */
export class SourceIntake {
  readonly source: SourceView;
  private readonly context: SourceContext;
  private readonly windowMs: number;
  private readonly topics: SourceTopics;
  private readonly prints: PrintLog;
  private readonly closing = new AbortController();
  private readonly laneContext: LaneContext;
  /** A lane has no task while nothing needs its topic. */
  private readonly lanes = new Map<string, { reader: LaneReader; task?: Task }>();
  private readonly reporter: FeedReporter;
  private readonly background: Task;
  private readonly signal: AbortSignal;
  /** What the reader of the first lane does for the whole source. */
  private duties: Task[] | undefined;
  /** While the source has no first lane, one matcher keeps its clock all the same, to tell those who wait for it. */
  private standIn: Task | undefined;

  constructor(context: SourceContext, source: SourceView, options: IntakeOptions, signal: AbortSignal) {
    const { worker, feed } = context;
    const header = { sourceSerial: source.config.serial, configNumber: source.configNumber };
    this.prints = new PrintLog(worker, source.config.serial);
    this.prints.prepare();
    this.windowMs = options.packWindowMs ?? defaultWindowMs(worker.layout.shardCount);
    const dispatcher = new Dispatcher(worker, header, this.windowMs, this.prints);
    const overlaps = new Overlaps(source, this.prints, this.closing.signal);
    this.source = source;
    this.context = context;
    this.signal = signal;
    this.topics = new SourceTopics(worker.kafka, locationOf(source.config.body), this.windowMs / 2);
    this.laneContext = {
      worker,
      source,
      dispatcher,
      overlaps,
      topics: this.topics,
      records: new RecordPacker(worker, source, dispatcher, feed.erasures),
      maxEventsAhead: options.maxEventsAhead,
      ties: new SourceTies(source.id, feed.book, context.viewOf),
      maxEventsApart: options.maxEventsApart ?? Infinity,
    };
    this.reporter = new FeedReporter(worker, source, this.laneContext.records.watch);
    source.judgeNeeds(feed.book);
    const loops: ((signal: AbortSignal) => Promise<void>)[] = [
      (each) => dispatcher.run(each),
      (each) => this.watchPartitions(each),
      (each) => this.mirrorPositions(each),
      (each) => this.reporter.run(each),
      (each) => overlaps.forgetIdle(each).finally(() => this.closing.abort()),
    ];
    if (source.config.body.partitionedBy !== undefined) {
      const lanes = (): LaneReader[] =>
        [...this.lanes.values()].flatMap(({ reader, task }) => (task ? [] : reader));
      const skipping = {
        ...context,
        topics: this.topics,
        idleLanes: lanes,
        followNeeds: () => this.followNeeds(),
      };
      loops.push(
        (each) => this.watchNeeds(each),
        (each) => skipUnneeded(skipping, each),
      );
    }
    this.background = this.start((stop) => runTogether(stop, loops));
  }

  /** Reads exactly these partitions from now on. Resolves once those given up are handed over. */
  async setPartitions(partitions: readonly Partition[], leavesCluster = false): Promise<void> {
    const wanted = new Map(partitions.map((partition) => [laneKey(partition), partition]));
    const givenUp = [...this.lanes].filter(([key]) => !wanted.has(key));
    for (const [key, { reader, task }] of givenUp) {
      reader.signOff(leavesCluster);
      this.lanes.delete(key);
      void task?.stop();
    }
    for (const [key, { topic, partition }] of wanted) {
      if (!this.lanes.has(key))
        this.lanes.set(key, { reader: new LaneReader(this.laneContext, topic, partition) });
    }
    this.followNeeds();
    if (wanted.has(this.source.lanes[0])) {
      this.duties ??= this.startDuties();
    } else {
      for (const duty of this.duties ?? []) void duty.stop();
      this.duties = undefined;
    }
    if (givenUp.length > 0) await this.laneContext.dispatcher.drain(this.signal, HANDOVER_TIMEOUT_MS);
  }

  report(): IntakeReport {
    return {
      serial: this.source.config.serial,
      lanes: [...this.lanes.values()].map(({ reader, task }) => ({
        ...reader.report(),
        ...(!task && { state: 'skipped' }),
      })),
      clockHolder: this.duties && this.source.clockHolder(),
    };
  }

  /** Says whether this is the matcher that keeps the clock while the source has no topic. */
  setStandIn(isChosen: boolean): void {
    if (isChosen && this.source.lanes.length === 0) {
      this.standIn ??= this.startKeeper();
    } else {
      void this.standIn?.stop();
      this.standIn = undefined;
    }
  }

  async close(): Promise<void> {
    const { entities, latestNumber } = this.context.feed.book;
    const next = entities.source.at(this.source.id, latestNumber);
    const isDeleted = next?.serial !== this.source.config.serial;
    const hadLanes = this.lanes.size > 0;
    await this.setPartitions([], !isDeleted && (next.moves ?? 0) > this.source.move);
    // A lane that was handed over just before may still have its last round under way.
    if (!hadLanes) await this.laneContext.dispatcher.drain(this.signal, HANDOVER_TIMEOUT_MS);
    // The next version starts from the board. Were it behind, a record could become both an event and a dead letter.
    const { changed, clock } = this.source.progress;
    const isOnBoard = (): boolean =>
      this.laneContext.dispatcher.sentMarks().every((mark) => clock.hasReached(mark));
    await changed.until(isOnBoard, this.signal, HANDOVER_TIMEOUT_MS);
    void this.background.stop();
    this.start((stop) => this.reporter.finish(stop));
    if (isDeleted) this.prints.delete();
    await Promise.all([this.topics.close(), this.prints.close()]);
    void this.standIn?.stop();
  }

  private start(work: (signal: AbortSignal) => Promise<void>): Task {
    return new Task(this.signal, work, this.context.worker.fail);
  }

  private startDuties(): Task[] {
    return [
      this.startKeeper(),
      this.start((stop) => resendDeadLetters(this.context.worker, this.laneContext.records, stop)),
    ];
  }

  private startKeeper(): Task {
    const { worker, feed } = this.context;
    const keeper = {
      worker,
      source: this.source,
      ties: this.laneContext.ties,
      book: feed.book,
      intervalMs: this.windowMs,
      refreshPartitions: () => this.refreshPartitions(),
    };
    return this.start((stop) => keepClock(keeper, stop));
  }

  /** Reads the lanes that the newest config needs, and no others. */
  private followNeeds(): void {
    this.source.judgeNeeds(this.context.feed.book);
    for (const lane of this.lanes.values()) {
      if (this.source.unneededTopics.has(lane.reader.topic)) {
        void lane.task?.stop();
        lane.task = undefined;
      } else {
        lane.task ??= this.start((stop) => lane.reader.run(stop));
      }
    }
  }

  private async watchNeeds(signal: AbortSignal): Promise<void> {
    const { book, changed } = this.context.feed;
    let seenNumber = -1;
    while (await changed.until(() => seenNumber !== book.latestNumber, signal)) {
      seenNumber = book.latestNumber;
      this.followNeeds();
    }
  }

  private async watchPartitions(signal: AbortSignal): Promise<void> {
    const what = `look up the partitions of the source ${this.source.id}`;
    for (; !signal.aborted; await sleep(PARTITION_CHECK_INTERVAL_MS, signal)) {
      await retry({ what, signal, log: this.context.worker.log }, () => this.refreshPartitions());
    }
  }

  private async refreshPartitions(): Promise<void> {
    const askedAtMs = Date.now();
    const counts = await this.topics.partitionCounts(this.source.config.body.topics);
    if (!this.source.setPartitionCounts(counts, askedAtMs)) return;
    this.context.onPartitions();
  }

  /** Weir reads its positions from the progress topic. This copy lets ordinary Kafka tools show its lag. */
  private async mirrorPositions(signal: AbortSignal): Promise<void> {
    let mirrored = '';
    for (; !signal.aborted; await sleep(MIRROR_INTERVAL_MS, signal)) {
      const offsets = [...this.lanes.keys()].flatMap((key) => {
        const mark = this.source.progress.clock.markOf(key);
        if (mark === undefined || this.source.ageOf(mark) !== 'current') return [];
        return [{ topic: mark.topic, partition: mark.partition, offset: mark.nextOffset }];
      });
      if (offsets.length === 0 || JSON.stringify(offsets) === mirrored) continue;
      try {
        await this.topics.commitGroupOffsets(intakeGroup(this.source.id), offsets);
        mirrored = JSON.stringify(offsets);
      } catch (error) {
        this.context.worker.log.debug({ cause: String(error) }, 'could not mirror the positions of a source');
      }
    }
  }
}
