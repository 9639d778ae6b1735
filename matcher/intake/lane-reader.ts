import { follow } from '../../shared/kafka/follow.ts';
import { extendTrail, splitByLeader } from '../../shared/kafka/leader-trail.ts';
import { type EpochSpan, type Fetched, OffsetOutOfRangeError, type Reader } from '../../shared/kafka/log.ts';
import { startOf } from '../../shared/model/source-cluster.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import { compareMarks, EPOCHS_PER_MOVE, type LaneMark, reachMsOf } from '../../shared/sources/lane-mark.ts';
import type { LaneReport } from '../../shared/status/heartbeat.ts';
import { type Lane, laneKey } from '../core/events/event.ts';
import { decodeSeconds, noteDelay, sourceBytes, sourceRecords, withQueueShown } from '../metrics.ts';
import type { LaneContext } from './lane-context.ts';
import { moveInRange } from './move-in-range.ts';
import { lastRecordOf } from './overlap/find-record.ts';
import type { Sifted } from './overlap/overlaps.ts';
import { placeLane } from './overlap/place-lane.ts';
import { ChunkWriter, printOf, stampOf } from './overlap/prints.ts';
import { ReadsAhead } from './reads-ahead.ts';
import { Batch } from './record-packer.ts';

/** Unless another source waits for it, a stalled source's marks change nothing, so they are only a sign of life. */
const STALLED_MARK_INTERVAL_MS = 5000;
const APART_LOOK_INTERVAL_MS = 50;

/** Reads one partition of a source, from its stored position. */
export class LaneReader {
  readonly topic: string;
  readonly partition: number;
  private readonly context: LaneContext;
  private readonly prints = new ChunkWriter();
  private mark: LaneMark;
  /** False until it has found its place on the cluster that its source has moved to. */
  private isPlaced: boolean;
  /** A reader that died may have passed on records with no prints. They get them when the lane is read to its end. */
  private isFullyPrinted = false;
  private markedAtMs = 0;
  private readAtMs = Date.now();
  private recentMs: number | undefined;
  private readonly aheadOfLanes = new ReadsAhead();
  private readonly aheadOfTies = new ReadsAhead();

  constructor(context: LaneContext, topic: string, partition: number) {
    const { source } = context;
    const { config, progress, firstEpoch } = source;
    this.context = context;
    this.topic = topic;
    this.partition = partition;
    const startOffset = this.startOffset();
    const stored = progress.clock.markOf(laneKey(this));
    this.isPlaced = stored ? source.ageOf(stored) !== 'earlier' : !startOf(config, topic).resumption;
    this.mark = stored ?? {
      sourceSerial: config.serial,
      topic,
      partition,
      epoch: firstEpoch,
      nextOffset: startOffset,
      trail: [],
      startOffset,
      newestMs: -1,
      lastEventAtMs: 0,
      emptyAtMs: null,
    };
    if (!this.isPlaced || source.ageOf(this.mark) !== 'current') return;
    // A topic that was taken out of the source and put back starts again where it then stood.
    const { startOffset: knownStart, epoch, nextOffset } = this.mark;
    const hasNewStart = knownStart === undefined ? epoch === firstEpoch : knownStart !== startOffset;
    this.mark = { ...this.mark, startOffset };
    if (hasNewStart && nextOffset < startOffset) this.mark = this.jumpedTo(startOffset);
  }

  run(signal: AbortSignal): Promise<void> {
    return withQueueShown(
      'reorder',
      () => this.aheadOfLanes.eventCount / this.context.maxEventsAhead,
      () => this.read(signal),
    );
  }

  report(): LaneReport {
    const { topic, partition, nextOffset, newestMs, lastEventAtMs } = this.mark;
    return {
      topic,
      partition,
      state: this.isTooFarAhead() || this.isTooFarApart() ? 'waiting' : 'reading',
      ...(this.isPlaced && { nextOffset }),
      newestMs,
      lastEventAtMs,
      recentMs: this.recentMs ?? newestMs,
    };
  }

  private async read(signal: AbortSignal): Promise<void> {
    const { worker, source, dispatcher, records, topics } = this.context;
    const reader: Reader = {
      read: (topic, partition, offset) =>
        topics.read(topic, partition, offset, this.mark.topicId, this.mark.trail),
    };
    if (!this.isPlaced) await this.findPlaceAfterMove(signal);
    while (!signal.aborted && source.ageOf(this.mark) === 'current') {
      const { topic, partition, nextOffset: offset } = this.mark;
      try {
        await follow(reader, { topic, partition, offset, signal, log: worker.log }, async (fetched) => {
          if (records.hasRegistry(topic)) await this.fetchSchemas(fetched, signal);
          for (const part of splitByLeader(fetched)) await this.take(part, signal);
          fetched.release?.();
          await dispatcher.waitForRoom(signal);
          await this.waitForSlowerLanes(signal);
        });
      } catch (error) {
        if (!(error instanceof OffsetOutOfRangeError)) throw error;
        // A reader that has been replaced without knowing it is behind the stored position, and has lost nothing.
        const stored = source.progress.clock.markOf(laneKey(this.mark));
        const isBehind = stored !== undefined && compareMarks(stored, this.mark) > 0;
        const moved = isBehind ? stored : await moveInRange(this.context, this.mark, error, signal);
        if (!signal.aborted) this.mark = moved;
      }
    }
  }

  /**
   * Tells the next reader, on this cluster or on the one that the source has moved to, that nothing more comes from
   * this one. `run` must be stopped in this turn.
   */
  signOff(hasLeft: boolean): void {
    const { source, dispatcher } = this.context;
    if (!this.isPlaced || source.ageOf(this.mark) !== 'current') return;
    this.inheritPrints();
    if (hasLeft || (this.isFullyPrinted && this.markedAtMs > 0))
      dispatcher.addMark({ ...this.mark, hasLeft, isFullyPrinted: this.isFullyPrinted });
  }

  /** The last reader's word may reach the board after this one was made. */
  private inheritPrints(): void {
    const stored = this.context.source.progress.clock.markOf(laneKey(this));
    this.isFullyPrinted ||= stored === undefined || stored.isFullyPrinted === true;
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
    this.isPlaced = true;
    this.publish({ ...this.jumpedTo(endOffset), epoch, topicId: undefined, emptyAtMs });
  }

  /** The mark at an offset that reading has not led to. */
  private jumpedTo(nextOffset: number): LaneMark {
    const { lastRecord, overlap, ...mark } = this.mark;
    return { ...mark, nextOffset, trail: [], startOffset: this.startOffset(), emptyAtMs: null };
  }

  private startOffset(): number {
    return startOf(this.context.source.config, this.topic).offsets[this.partition] ?? 0;
  }

  private async findPlaceAfterMove(signal: AbortSignal): Promise<void> {
    const place = await placeLane(this.context, this.mark, signal);
    signal.throwIfAborted();
    const { firstEpoch } = this.context.source;
    this.mark = { ...this.jumpedTo(place.nextOffset), ...place, epoch: firstEpoch, topicId: undefined };
    this.isPlaced = true;
  }

  /** `fetched` was written under one leader. */
  private async take(fetched: Fetched, signal: AbortSignal): Promise<void> {
    const { overlap } = this.mark;
    const lane = { topic: this.topic, partition: this.partition, epoch: this.epochOf(fetched.spans?.[0]) };
    const sifted = overlap && (await this.context.overlaps.sift(lane, overlap, fetched.forEach, signal));
    if (!signal.aborted) this.pack(fetched, lane, sifted);
  }

  /**
   * Each leader's records get an epoch of their own, and every reader works out the same one. So shards do not take
   * them for repeats even if a cut went unnoticed, because the lane's reader died before it stored its mark. The
   * odd epochs between are for the cuts that are noticed.
   */
  private epochOf(span: EpochSpan | undefined): number {
    const { epoch, trail } = this.mark;
    const lastLeader = trail?.at(-1)?.[0];
    // A mark with no trail may be followed by events that were sent under its epoch.
    if (span === undefined || trail === undefined || span[0] === lastLeader) return epoch;
    const ofLeader = this.context.source.firstEpoch + Math.min(2 * span[0], EPOCHS_PER_MOVE / 2);
    return Math.max(ofLeader, lastLeader === undefined ? epoch : epoch + 1);
  }

  private async fetchSchemas(fetched: Fetched, signal: AbortSignal): Promise<void> {
    const values: Buffer[] = [];
    fetched.forEach((record) => {
      if (record.valueStart >= 0) values.push(record.bytes.subarray(record.valueStart, record.valueEnd));
    });
    await this.context.records.fetchSchemas(this.topic, values, signal);
  }

  private pack(fetched: Fetched, lane: Lane, sifted: Sifted | undefined): void {
    const batch = new Batch(this.context.records, { ...lane, newestMs: this.mark.newestMs });
    // In an object, as a captured variable would need a new number on the heap for each timestamp.
    const last = {
      bytes: undefined as Buffer | undefined,
      valueStart: 0,
      valueEnd: 0,
      timestampMs: Number.NaN,
    };
    let [recordCount, byteCount] = [0, 0];
    const startedAtMs = performance.now();
    fetched.forEach((record) => {
      // A tombstone, as change capture writes after a delete, is no event and no mistake.
      if (record.valueStart < 0 || sifted?.repeats.has(record.offset)) return;
      this.prints.add(record.offset, stampOf(record), printOf(record));
      last.bytes = record.bytes;
      last.valueStart = record.valueStart;
      last.valueEnd = record.valueEnd;
      last.timestampMs = record.timestampMs;
      batch.addRecord(record);
      recordCount++;
      byteCount += record.valueEnd - record.valueStart;
    });
    if (recordCount > 0) {
      const labels = { source: this.context.source.id };
      sourceRecords.inc(labels, recordCount);
      sourceBytes.inc(labels, byteCount);
      decodeSeconds.inc(labels, (performance.now() - startedAtMs) / 1000);
    }
    if (batch.eventCount > 0) noteDelay('arrival', batch.newestMs);
    const value = last.bytes?.subarray(last.valueStart, last.valueEnd);
    const { lastRecord, trail, overlap } = this.mark;
    const chunk = this.prints.seal({
      ...lane,
      kind: 'taken',
      priorMs: lastRecord ? stampOf(lastRecord) : -1,
    });
    if (chunk) this.context.dispatcher.addPrints(chunk);

    const { eventCount, readAtMs } = batch;
    this.readAtMs = readAtMs;
    if (eventCount > 0) this.recentMs = batch.newestMs;
    this.publish({
      ...this.mark,
      epoch: lane.epoch,
      topicId: fetched.topicId,
      trail: fetched.spans?.length ? extendTrail(trail ?? [], fetched.spans) : trail,
      overlap: sifted?.isPastOverlap && fetched.caughtUp ? undefined : overlap,
      nextOffset: fetched.nextOffset,
      newestMs: Math.max(this.mark.newestMs, batch.newestMs),
      deadLetterCount: (this.mark.deadLetterCount ?? 0) + batch.deadLetterCount || undefined,
      lastEventAtMs: eventCount > 0 ? readAtMs : this.mark.lastEventAtMs,
      emptyAtMs: fetched.caughtUp ? fetched.requestedAtMs : null,
      lastRecord: value === undefined ? lastRecord : lastRecordOf(last.timestampMs, value),
    });
    for (const ahead of [this.aheadOfLanes, this.aheadOfTies]) ahead.add(reachMsOf(this.mark), eventCount);
  }

  private publish({ hasLeft, isFullyPrinted, ...mark }: LaneMark): void {
    const { dispatcher, source, ties } = this.context;
    this.inheritPrints();
    this.isFullyPrinted ||= mark.emptyAtMs !== null;
    const nowMs = Date.now();
    const isNews =
      compareMarks(mark, this.mark) !== 0 ||
      mark.emptyAtMs === null ||
      !source.reading().stalled ||
      ties.isAwaited;
    this.mark = mark;
    if (!isNews && nowMs - this.markedAtMs < STALLED_MARK_INTERVAL_MS) return;
    dispatcher.addMark(mark);
    this.markedAtMs = nowMs;
  }

  /**
   * It repeats its mark meanwhile. A former reader's may have been stored after it, and be all that compaction left
   * for a newer matcher, whose lanes would then wait for this one while it waits for them.
   */
  private async waitForSlowerLanes(signal: AbortSignal): Promise<void> {
    const { source, dispatcher } = this.context;
    const isLevel = (): boolean => !this.isTooFarAhead();
    while (!signal.aborted && (this.isTooFarAhead() || this.isTooFarApart())) {
      if (Date.now() - this.markedAtMs >= STALLED_MARK_INTERVAL_MS) {
        dispatcher.addMark(this.mark);
        this.markedAtMs = Date.now();
      }
      if (isLevel()) await sleep(APART_LOOK_INTERVAL_MS, signal);
      else await source.progress.changed.until(isLevel, signal, STALLED_MARK_INTERVAL_MS);
    }
  }

  /** The slowest lane is never too far ahead, since its own mark is the frontier. */
  private isTooFarAhead(): boolean {
    const { source, maxEventsAhead } = this.context;
    return this.aheadOfLanes.countBeyond(source.reading().frontierMs) >= maxEventsAhead;
  }

  private isTooFarApart(): boolean {
    const { worker, source, ties, maxEventsApart } = this.context;
    const share = (maxEventsApart * worker.layout.shardCount) / source.lanes.length;
    return this.aheadOfTies.countBeyond(ties.slowestReachMs()) * ties.eventWeight >= share;
  }
}
