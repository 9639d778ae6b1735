import { follow } from '../../shared/kafka/follow.ts';
import {
  type Fetched,
  OffsetOutOfRangeError,
  type Reader,
  TopicReplacedError,
} from '../../shared/kafka/log.ts';
import { startOf } from '../../shared/model/source-cluster.ts';
import { compareMarks, type LaneMark, reachMsOf } from '../../shared/sources/lane-mark.ts';
import { laneKey } from '../core/events/event.ts';
import { decodeSeconds, noteDelay, sourceBytes, sourceRecords, withQueueShown } from '../metrics.ts';
import type { WorkerContext } from '../ports.ts';
import { raiseAlarm } from '../raise-alarm.ts';
import type { Dispatcher } from './dispatcher.ts';
import { findRecord, printOf } from './find-record.ts';
import { Batch, type RecordPacker } from './record-packer.ts';
import type { SourceView } from './source-view.ts';

/** A stalled source's marks change nothing, so they are only a sign of life. */
const STALLED_MARK_INTERVAL_MS = 5000;

export interface LaneContext {
  worker: WorkerContext;
  source: SourceView;
  reader: Reader;
  records: RecordPacker;
  dispatcher: Dispatcher;
  /** The lane pauses while this many of its events are ahead of the slowest lane. */
  maxEventsAhead: number;
}

/** Reads one partition of a source, from its stored position. */
export class LaneReader {
  readonly topic: string;
  readonly partition: number;
  private readonly context: LaneContext;
  private mark: LaneMark;
  private markedAtMs = 0;
  private readAtMs = Date.now();
  /** The reads that are beyond the slowest lane, oldest first: the shards can only buffer their events. */
  private readonly ahead: { reachMs: number; eventCount: number }[] = [];
  private eventsAhead = 0;

  constructor(context: LaneContext, topic: string, partition: number) {
    const { config, progress, firstEpoch } = context.source;
    this.context = context;
    this.topic = topic;
    this.partition = partition;
    this.mark = progress.clock.markOf(laneKey(this)) ?? {
      sourceSerial: config.serial,
      topic,
      partition,
      epoch: firstEpoch,
      nextOffset: this.startOffset(),
      newestMs: -1,
      lastEventAtMs: 0,
      emptyAtMs: null,
    };
    // A topic that was taken out of the source and put back starts again where it then stood.
    if (this.mark.epoch === firstEpoch && this.mark.nextOffset < this.startOffset()) {
      this.mark = { ...this.mark, nextOffset: this.startOffset(), emptyAtMs: null, lastRecord: undefined };
    }
  }

  run(signal: AbortSignal): Promise<void> {
    return withQueueShown(
      'reorder',
      () => this.eventsAhead / this.context.maxEventsAhead,
      () => this.read(signal),
    );
  }

  private async read(signal: AbortSignal): Promise<void> {
    const { worker, source, dispatcher, records } = this.context;
    const reader: Reader = {
      read: (topic, partition, offset) =>
        this.context.reader.read(topic, partition, offset, this.mark.topicId),
    };
    if (source.ageOf(this.mark) === 'earlier') await this.findPlaceAfterMove(signal);
    while (!signal.aborted && source.ageOf(this.mark) === 'current') {
      const { topic, partition, nextOffset: offset } = this.mark;
      try {
        await follow(reader, { topic, partition, offset, signal, log: worker.log }, async (fetched) => {
          if (records.hasRegistry) await this.fetchSchemas(fetched, signal);
          if (signal.aborted) return;
          this.pack(fetched);
          fetched.release?.();
          await dispatcher.waitForRoom(signal);
          await source.progress.changed.until(() => !this.isTooFarAhead(), signal);
        });
      } catch (error) {
        if (!(error instanceof OffsetOutOfRangeError)) throw error;
        await this.moveInRange(error, signal);
      }
    }
  }

  /** Passes over what nobody needs. `run` must have been stopped. */
  skipTo(endOffset: number, emptyAtMs: number): void {
    const { source } = this.context;
    const age = source.ageOf(this.mark);
    // An end from before the lane's last read may be behind its mark.
    if (age === 'later' || emptyAtMs <= this.readAtMs) return;
    // A topic that was made again starts a new epoch, with no alarm: nothing needed was lost.
    const epoch =
      age === 'earlier' ? source.firstEpoch : this.mark.epoch + (endOffset < this.mark.nextOffset ? 1 : 0);
    this.publish({
      ...this.mark,
      epoch,
      topicId: undefined,
      nextOffset: endOffset,
      emptyAtMs,
      lastRecord: undefined,
    });
  }

  private startOffset(): number {
    return startOf(this.context.source.config, this.topic).offsets[this.partition] ?? 0;
  }

  /** The start offset lies safely early. If partitions are kept, all up to the last record read can be left out. */
  private async findPlaceAfterMove(signal: AbortSignal): Promise<void> {
    const { reader, worker, source } = this.context;
    const { mirror } = source.config.body;
    const { topic, partition, lastRecord } = this.mark;
    const offset = this.startOffset();
    const from = { topic, partition, offset, signal, log: worker.log };
    const found =
      mirror?.keepsPartitions && lastRecord
        ? await findRecord(reader, from, lastRecord, mirror.overlapSeconds * 1000)
        : undefined;
    signal.throwIfAborted();
    this.mark = {
      ...this.mark,
      epoch: source.firstEpoch,
      topicId: undefined,
      nextOffset: found === undefined ? offset : found + 1,
      emptyAtMs: null,
      lastRecord: found === undefined ? undefined : lastRecord,
    };
  }

  private async fetchSchemas(fetched: Fetched, signal: AbortSignal): Promise<void> {
    const values: Buffer[] = [];
    fetched.forEach((record) => {
      if (record.valueStart >= 0) values.push(record.bytes.subarray(record.valueStart, record.valueEnd));
    });
    await this.context.records.fetchSchemas(values, signal);
  }

  private pack(fetched: Fetched): void {
    const batch = new Batch(this.context.records, this.mark);
    let bytes: Buffer | undefined;
    let [valueStart, valueEnd, timestampMs, recordCount, byteCount] = [0, 0, 0, 0, 0];
    const startedAtMs = performance.now();
    fetched.forEach((record) => {
      // A tombstone, as change capture writes after a delete, is no event and no mistake.
      if (record.valueStart < 0) return;
      ({ bytes, valueStart, valueEnd, timestampMs } = record);
      batch.addRecord(record);
      recordCount++;
      byteCount += valueEnd - valueStart;
    });
    if (recordCount > 0) {
      const labels = { source: this.context.source.id };
      sourceRecords.inc(labels, recordCount);
      sourceBytes.inc(labels, byteCount);
      decodeSeconds.inc(labels, (performance.now() - startedAtMs) / 1000);
    }
    if (batch.eventCount > 0) noteDelay('arrival', batch.newestMs);
    const value = bytes?.subarray(valueStart, valueEnd);

    const { eventCount, readAtMs } = batch;
    this.readAtMs = readAtMs;
    this.publish({
      ...this.mark,
      topicId: fetched.topicId,
      nextOffset: fetched.nextOffset,
      newestMs: Math.max(this.mark.newestMs, batch.newestMs),
      lastEventAtMs: eventCount > 0 ? readAtMs : this.mark.lastEventAtMs,
      emptyAtMs: fetched.caughtUp ? fetched.requestedAtMs : null,
      lastRecord: value === undefined ? this.mark.lastRecord : printOf(timestampMs, value),
    });
    if (eventCount > 0) this.ahead.push({ reachMs: reachMsOf(this.mark), eventCount });
    this.eventsAhead += eventCount;
  }

  private publish(mark: LaneMark): void {
    const { dispatcher, source } = this.context;
    const nowMs = Date.now();
    const isNews =
      compareMarks(mark, this.mark) !== 0 || mark.emptyAtMs === null || !source.reading().stalled;
    this.mark = mark;
    if (!isNews && nowMs - this.markedAtMs < STALLED_MARK_INTERVAL_MS) return;
    dispatcher.addMark(mark);
    this.markedAtMs = nowMs;
  }

  /** The slowest lane is never too far ahead, since its own mark is the frontier. */
  private isTooFarAhead(): boolean {
    const { frontierMs } = this.context.source.reading();
    while (this.ahead.length > 0 && this.ahead[0].reachMs <= frontierMs) {
      this.eventsAhead -= this.ahead.shift()?.eventCount ?? 0;
    }
    return this.eventsAhead >= this.context.maxEventsAhead;
  }

  /** Waiting would not bring the records back, and would lose more. So: the alarm first, then go on. */
  private async moveInRange(error: OffsetOutOfRangeError, signal: AbortSignal): Promise<void> {
    const { earliestOffset } = error;
    const isReplaced = error instanceof TopicReplacedError;
    const { source, worker } = this.context;
    const { topic, partition, epoch, nextOffset } = this.mark;
    // A reader that has been replaced without knowing it is behind the stored position, and has lost nothing.
    const stored = source.progress.clock.markOf(laneKey(this.mark));
    if (stored !== undefined && compareMarks(stored, this.mark) > 0) {
      this.mark = stored;
      return;
    }
    const where = `partition ${partition} of ${topic} (source ${source.id})`;
    const id = `${source.config.serial}/${topic}/${partition}/${epoch}/${nextOffset}`;
    if (!isReplaced && nextOffset < earliestOffset) {
      const message = `Offsets ${nextOffset} to ${earliestOffset - 1} in ${where} were removed before Weir read them`;
      await raiseAlarm(worker, { id, code: 'source-records-lost', message }, signal);
      this.mark = { ...this.mark, nextOffset: earliestOffset };
    } else {
      const change = isReplaced
        ? 'the topic has since been deleted and made again'
        : 'it has since been cut short';
      const message = `Weir had read ${where} to offset ${nextOffset}, but ${change}; reading it from its start`;
      await raiseAlarm(worker, { id, code: 'source-partition-reset', message }, signal);
      this.mark = { ...this.mark, epoch: epoch + 1, topicId: undefined, nextOffset: earliestOffset };
    }
  }
}
