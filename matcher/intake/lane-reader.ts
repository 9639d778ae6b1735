import { follow } from '../../shared/kafka/follow.ts';
import { type Fetched, OffsetOutOfRangeError, type Reader } from '../../shared/kafka/log.ts';
import type { EventSink, RecordDecoder } from '../../shared/sources/record-decoder.ts';
import { type Lane, laneKey } from '../core/events/event.ts';
import type { WorkerContext } from '../ports.ts';
import { raiseAlarm } from '../raise-alarm.ts';
import type { Dispatcher } from './dispatcher.ts';
import { type LaneMark, reachMsOf } from './lane-mark.ts';
import type { SourceView } from './source-view.ts';

const MAX_AHEAD_OF_WALL_MS = 5 * 60_000;
/** A stalled source's marks change nothing, so they are only a sign of life. */
const STALLED_MARK_INTERVAL_MS = 5000;

export interface LaneContext {
  worker: WorkerContext;
  source: SourceView;
  reader: Reader;
  decode: RecordDecoder;
  dispatcher: Dispatcher;
  /** The lane pauses while this many of its events are ahead of the slowest lane. */
  maxEventsAhead: number;
}

/** Reads one partition of a source, from its stored position. */
export class LaneReader {
  private readonly context: LaneContext;
  private mark: LaneMark;
  private markedAtMs = 0;
  /** The reads that are beyond the slowest lane, oldest first: the shards can only buffer their events. */
  private readonly ahead: { reachMs: number; eventCount: number }[] = [];
  private eventsAhead = 0;

  constructor(context: LaneContext, topic: string, partition: number) {
    const { config, progress } = context.source;
    this.context = context;
    this.mark = progress.clock.markOf(laneKey({ topic, partition })) ?? {
      sourceSerial: config.serial,
      topic,
      partition,
      epoch: 0,
      nextOffset: new Map(config.startOffsets).get(topic)?.[partition] ?? 0,
      newestMs: -1,
      lastEventAtMs: 0,
      emptyAtMs: null,
    };
  }

  async run(signal: AbortSignal): Promise<void> {
    const { reader, worker, source, dispatcher } = this.context;
    while (!signal.aborted) {
      const { topic, partition, nextOffset: offset } = this.mark;
      try {
        await follow(reader, { topic, partition, offset, signal, log: worker.log }, async (fetched) => {
          this.pack(fetched);
          await dispatcher.waitForRoom(signal);
          await source.progress.changed.until(() => !this.isTooFarAhead(), signal);
        });
      } catch (error) {
        if (!(error instanceof OffsetOutOfRangeError)) throw error;
        await this.moveInRange(error, signal);
      }
    }
  }

  private pack(fetched: Fetched): void {
    const { decode, dispatcher, source } = this.context;
    const { topic, partition, epoch } = this.mark;
    const lane: Lane = { topic, partition, epoch };
    const nowMs = Date.now();
    let { newestMs } = this.mark;
    let eventCount = 0;
    let offset = 0;
    let value: Buffer;
    const sink: EventSink = {
      accept: (event) => {
        if (event.timeMs > nowMs + MAX_AHEAD_OF_WALL_MS) {
          sink.reject(
            `its time, ${new Date(event.timeMs).toISOString()}, is more than 5 minutes in the future`,
          );
          return;
        }
        dispatcher.packer.add(event, lane, offset);
        if (event.timeMs > newestMs) newestMs = event.timeMs;
        eventCount++;
      },
      reject: (reason) =>
        dispatcher.addDeadLetter({ source: source.id, topic, partition, offset, reason, value }),
    };
    fetched.forEach((record) => {
      // A tombstone, as change capture writes after a delete, is no event and no mistake.
      if (record.valueStart < 0) return;
      offset = record.offset;
      value = record.bytes.subarray(record.valueStart, record.valueEnd);
      decode(value, sink);
      dispatcher.packer.endRecord();
    });

    const isNews =
      fetched.nextOffset !== this.mark.nextOffset || !fetched.caughtUp || !source.reading().stalled;
    this.mark = {
      ...this.mark,
      nextOffset: fetched.nextOffset,
      newestMs,
      lastEventAtMs: eventCount > 0 ? nowMs : this.mark.lastEventAtMs,
      emptyAtMs: fetched.caughtUp ? fetched.requestedAtMs : null,
    };
    if (isNews || nowMs - this.markedAtMs >= STALLED_MARK_INTERVAL_MS) {
      dispatcher.addMark(this.mark);
      this.markedAtMs = nowMs;
    }
    if (eventCount > 0) this.ahead.push({ reachMs: reachMsOf(this.mark), eventCount });
    this.eventsAhead += eventCount;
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
  private async moveInRange(
    { earliestOffset, endOffset }: OffsetOutOfRangeError,
    signal: AbortSignal,
  ): Promise<void> {
    const { source, worker } = this.context;
    const { topic, partition, epoch, nextOffset } = this.mark;
    // A reader that has been replaced without knowing it is behind the stored position, and has lost nothing.
    const stored = source.progress.clock.markOf(laneKey(this.mark));
    if (stored !== undefined && (stored.epoch - epoch || stored.nextOffset - nextOffset) > 0) {
      this.mark = stored;
      return;
    }
    const where = `partition ${partition} of ${topic} (source ${source.id})`;
    const id = `${source.config.serial}/${topic}/${partition}/${epoch}/${nextOffset}`;
    if (nextOffset < earliestOffset) {
      const message = `Offsets ${nextOffset} to ${earliestOffset - 1} in ${where} were removed before Weir read them`;
      await raiseAlarm(worker, { id, code: 'source-records-lost', message }, signal);
      this.mark = { ...this.mark, nextOffset: earliestOffset };
    } else if (nextOffset > endOffset) {
      const message = `Weir had read ${where} to offset ${nextOffset}, but it now ends at ${endOffset}; reading it from its start`;
      await raiseAlarm(worker, { id, code: 'source-partition-reset', message }, signal);
      this.mark = { ...this.mark, epoch: epoch + 1, nextOffset: earliestOffset };
    }
  }
}
