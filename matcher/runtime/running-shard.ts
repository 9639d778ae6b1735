import { follow } from '../../shared/kafka/follow.ts';
import { extendTrail, spansBefore } from '../../shared/kafka/leader-trail.ts';
import {
  type FencedWriter,
  type Fetched,
  LogTruncatedError,
  OffsetOutOfRangeError,
} from '../../shared/kafka/log.ts';
import { nameOf, type ShardId } from '../../shared/layout.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import { aborted, runTogether } from '../../shared/runtime/task.ts';
import { decodeEntry, type Entry } from '../../shared/shard-log/entry.ts';
import { topicsOf } from '../../shared/topics.ts';
import { PackReader } from '../core/events/pack.ts';
import type { ShardConfig } from '../core/rules/shard-config.ts';
import type { Shard } from '../core/shard.ts';
import type { PutState } from '../core/source-state.ts';
import type { Steps } from '../core/state/steps.ts';
import type { Stops } from '../core/stops.ts';
import type { Outbox } from '../delivery/outbox.ts';
import { noteDelay, withQueueShown } from '../metrics.ts';
import { raiseAlarm } from '../raise-alarm.ts';
import { Broadcaster } from './broadcaster.ts';
import { captureAhead } from './capture-ahead.ts';
import { configOfHead, type Head } from './checkpoint-format.ts';
import { Checkpointer } from './checkpointer.ts';
import type { LocalCopy } from './local-copy.ts';
import { encodeLogTrail, LOG_TRAIL_KEY, type LogTrail, leadersOf } from './log-trail.ts';
import { OutboxRelief } from './outbox-relief.ts';
import type { Pieces } from './pieces.ts';
import type { ShardContext } from './shard-context.ts';
import { inSlices } from './slices.ts';
import { StatusReporter } from './status-reporter.ts';
import type { Stopper } from './stopper.ts';
import type { TagPreloader } from './tag-preloader.ts';

/** The group's heartbeats share the thread. */
const MAX_BUSY_MS = 50;
/** A log whose entries are older than this has a backlog. */
const BEHIND_MS = 2000;
/** Kafka closes a segment only at a write, and compacts none that is open, so erased state would stay in an idle one. */
const LONGEST_IDLE_MS = 3_600_000;
const STOP_REVIEW_INTERVAL_MS = 500;

export interface ShardParts {
  id: ShardId;
  shard: Shard;
  head: Head;
  logTrail: LogTrail;
  outbox: Outbox;
  stopper: Stopper;
  writer: FencedWriter;
  copy: LocalCopy;
  pieces: Pieces;
  preloader: TagPreloader;
  loadConfig(number: number, signal: AbortSignal): Promise<ShardConfig>;
}

/** A restored shard at work: it applies its log, sends the matches, and checkpoints. */
export class RunningShard {
  private readonly context: ShardContext;
  private readonly parts: ShardParts;
  private readonly checkpointer: Checkpointer;
  private readonly reporter: StatusReporter;
  private readonly relief: OutboxRelief;
  private readonly stopsAt = new WeakMap<Head, Stops['checkpointed']>();
  private readonly broadcaster: Broadcaster;
  private logOffset: number;
  /** Up to the read that is being applied, of which `logOffset` may have passed only a part. */
  private earlierTrail: LogTrail;
  private applying: Pick<Fetched, 'spans' | 'topicId'> | undefined;
  private storedLeaders: string | undefined;
  private logDelayMs = 0;
  /** While a read is being applied: when its first entry was written. */
  private applyingSinceMs: number | undefined;
  /** False from the moment that an entry fails half-way: that state must never be checkpointed. */
  private isWhole = true;
  /** Since the last checkpoint, other than by an entry of the log. */
  private isAltered = false;
  /** A slice that a broadcast made now might hold someone whom the outbox has just erased. */
  private isTakingConfig = false;
  private hasLogStopped = false;
  /** Aborts when the next entry of the log is one that only the shard's heirs may take. */
  private readonly split = new AbortController();

  constructor(context: ShardContext, parts: ShardParts) {
    const { worker } = context;
    const { id, shard, head, outbox, writer, copy, pieces, preloader } = parts;
    this.context = context;
    this.parts = parts;
    this.logOffset = head.logOffset;
    this.earlierTrail = parts.logTrail;
    this.checkpointer = new Checkpointer(
      {
        worker,
        shard: id,
        writer,
        copy,
        pieces,
        outbox,
        hasSubscription: (serial) => shard.counts.bySerial.has(serial),
        capture: (put) => this.capture(put),
        captureAhead: (put) => captureAhead(shard, context, put, () => this.isKeepingUp()),
      },
      head,
    );
    this.stopsAt.set(head, shard.stops.checkpointed);
    this.relief = new OutboxRelief(context, outbox);
    this.broadcaster = new Broadcaster({
      shard,
      outbox,
      relief: this.relief,
      maxLooseMatches: context.maxLooseMatches,
      mayChangeShard: () => this.isWhole && !this.isTakingConfig && !this.checkpointer.capturing,
      isAnyLogHeld: () => [...context.checkpointers].some(({ isHoldingLog }) => isHoldingLog),
      alter: (change) => this.alter(change),
    });
    this.reporter = new StatusReporter({
      worker,
      id,
      shard,
      outbox,
      checkpointer: this.checkpointer,
      preloader,
      committedStops: () => this.stopsAt.get(this.checkpointer.committed) ?? new Map(),
      broadcasting: () => this.broadcaster.unfinished(this.checkpointer.committed),
      // Rounded, so that an idle shard has no news.
      load: () => ({
        logOffset: this.logOffset,
        checkpointedOffset: this.checkpointer.committed.logOffset,
        checkpointIntervalMs: this.context.checkpointIntervalMs,
        logDelayMs: this.logDelayMs,
        outboxFill: Number(this.outboxFill.toFixed(1)),
        busyShare: Number(context.busyShare().toFixed(1)),
        configCostMs: context.configCosts.recentMs || undefined,
      }),
    });
  }

  private get logTrail(): LogTrail {
    const { earlierTrail, applying, logOffset } = this;
    if (applying === undefined) return earlierTrail;
    const trail = extendTrail(earlierTrail.trail, spansBefore(logOffset, applying.spans));
    return { topicId: applying.topicId, trail };
  }

  private get outboxFill(): number {
    return Math.min(1, this.parts.outbox.unrefusedCount / this.context.maxLooseMatches);
  }

  private get isBehind(): boolean {
    return (this.applyingSinceMs ? Date.now() - this.applyingSinceMs : this.logDelayMs) > BEHIND_MS;
  }

  /** Whether its checkpoint is the last that it will ever make. */
  get hasEnded(): boolean {
    return this.checkpointer.committed.isLast === true;
  }

  /** Runs until `handover` aborts or the log reaches the split, and then checkpoints; or until `signal` aborts. */
  run(handover: AbortSignal, signal: AbortSignal): Promise<void> {
    const { outbox, id } = this.parts;
    const { checkpointers } = this.context;
    checkpointers.add(this.checkpointer);
    return runTogether(signal, [
      (stop) =>
        withQueueShown(
          'outbox',
          () => this.outboxFill,
          () => this.context.outboxes.including(outbox, id.shardCount, () => outbox.run(stop)),
        ),
      (stop) => this.reporter.run(stop),
      // Not waited for: a slow read must not hold up a handover.
      (stop) =>
        Promise.race([this.parts.preloader.run(stop, () => this.reporter.hurry()), sleep(Infinity, stop)]),
      (stop) => this.checkpointRegularly(stop),
      async (stop) => {
        await runTogether(stop, [
          // It comes first, as a restored shard may have dropped visits that no stop covers yet.
          (reading) => this.reviewStops(reading),
          (reading) => this.applyLog(reading, stop),
          (reading) => this.broadcaster.run(reading),
          (each) => aborted(handover, each),
          (each) => aborted(this.split.signal, each),
        ]);
        this.hasLogStopped = true;
        // The next owner will report an erasure as done, and knows nothing of the sends that are under way here.
        await outbox.changed.until(() => outbox.erasedThroughConfig === Infinity, stop);
        await this.checkpointIfChanged(stop);
      },
    ]).finally(() => checkpointers.delete(this.checkpointer));
  }

  private async reviewStops(signal: AbortSignal): Promise<void> {
    for (; !signal.aborted; await sleep(STOP_REVIEW_INTERVAL_MS, signal)) {
      while (this.checkpointer.capturing) await this.checkpointer.capturing;
      if (!signal.aborted) this.parts.stopper.review(this.isBehind);
    }
  }

  private async applyLog(reading: AbortSignal, signal: AbortSignal): Promise<void> {
    const { worker, logReader } = this.context;
    const { id } = this.parts;
    const where = { topic: topicsOf(id).shardLog, partition: id.index, signal: reading, log: worker.log };
    while (!reading.aborted) {
      try {
        await follow(logReader, { ...where, ...this.logTrail, offset: this.logOffset }, (fetched) =>
          this.applyEntries(fetched, reading),
        );
      } catch (error) {
        if (!(error instanceof OffsetOutOfRangeError)) throw error;
        await this.moveInRange(error, signal);
      }
    }
  }

  private async applyEntries(fetched: Fetched, reading: AbortSignal): Promise<void> {
    const { shard, loadConfig } = this.parts;
    const entries: [offset: number, entry: PackReader | Exclude<Entry, { type: 'pack' }>][] = [];
    this.earlierTrail = this.logTrail;
    this.applying = { spans: fetched.spans, topicId: fetched.topicId };
    let [appendedAtMs, clockMs] = [0, 0];
    fetched.forEach((record) => {
      const entry = decodeEntry(record.value() ?? Buffer.alloc(0));
      entries.push([record.offset, entry.type === 'pack' ? new PackReader(entry.body) : entry]);
      appendedAtMs = record.timestampMs;
      this.applyingSinceMs ??= appendedAtMs;
      if (entry.type === 'clock' && entry.stalledAtMs === null) clockMs = entry.clockMs;
    });

    const { maxLooseMatches, configBuilder } = this.context;
    let restedAtMs = Date.now();
    for (let index = 0; index < entries.length; ) {
      const [offset, entry] = entries[index];
      const { configNumber } = entry;
      if (configNumber > shard.config.number && (await this.isPastSplit(configNumber, reading))) {
        this.split.abort();
        return sleep(Infinity, reading);
      }
      const next =
        configNumber > shard.config.number ? await loadConfig(configNumber, reading) : shard.config;
      const config = (this.isBehind && configBuilder.lookAhead(next)) || next;
      if (config !== shard.config) await this.takeConfig(config, reading);
      while (this.checkpointer.capturing) await this.checkpointer.capturing;
      reading.throwIfAborted();
      this.checkUsable();

      this.isWhole = false;
      if (entry instanceof PackReader) shard.ingest(entry);
      if (entry instanceof PackReader || entry.type !== 'clock' || shard.advance(entry, maxLooseMatches)) {
        this.logOffset = offset + 1;
        index++;
      }
      this.isWhole = true;

      if (this.relief.isNeeded) await this.relief.relieve(this.isBehind, reading);
      if (Date.now() - restedAtMs < MAX_BUSY_MS) continue;
      this.relief.dispatch();
      await sleep(0, reading);
      restedAtMs = Date.now();
    }
    this.relief.dispatch();
    fetched.release?.();
    if (appendedAtMs > 0) noteDelay('log', appendedAtMs);
    if (clockMs > 0) noteDelay('clock', clockMs);
    this.logDelayMs = appendedAtMs && Math.max(0, Date.now() - appendedAtMs);
    this.applyingSinceMs = undefined;
    this.reporter.configChanged.notify();
  }

  /** In slices, between which the matcher's other shards go on. */
  private async takeConfig(config: ShardConfig, reading: AbortSignal): Promise<void> {
    const { shard, outbox, stopper } = this.parts;
    this.isTakingConfig = true;
    if (shard.isBroadcasting) await this.prepareFor(config, reading);
    const erased = config.book.erasedBetween(shard.config.number, config.number);
    if (erased.size > 0) outbox.erase(erased, shard.config.number);
    await this.checkpointer.holdOff(async () => {
      reading.throwIfAborted();
      this.checkUsable();
      this.isWhole = false;
      // No signal stops it: a handover needs the shard whole, for its last checkpoint.
      await inSlices(this.costing(config, this.relief.shrinking(shard.configureInSteps(config))));
      this.isWhole = this.isAltered = true;
      // No entry may pass, and no checkpoint be taken, between the loss of visits and the stop that covers it.
      if (config.coverages.outlook.foreseenThrough > config.number) stopper.review(this.isBehind);
    });
    this.isTakingConfig = false;
  }

  /** The log waits for this, but the thread's other work and checkpoints go on. */
  private async prepareFor(config: ShardConfig, reading: AbortSignal): Promise<void> {
    const steps = this.costing(config, this.parts.shard.prepareFor(config));
    for (let restedAtMs = Date.now(); ; ) {
      while (this.checkpointer.capturing) await this.checkpointer.capturing;
      reading.throwIfAborted();
      if (this.alter(() => steps.next()).done) return;
      if (this.relief.isNeeded) await this.relief.relieve(this.isBehind, reading);
      if (Date.now() - restedAtMs < MAX_BUSY_MS) continue;
      await sleep(0, reading);
      restedAtMs = Date.now();
    }
  }

  private costing({ number }: ShardConfig, steps: Steps): Steps {
    return this.context.configCosts.counting(number, steps, () => this.reporter.hurry());
  }

  /** Changes the shard between two entries of its log. */
  private alter<Result>(change: () => Result): Result {
    this.checkUsable();
    this.isWhole = false;
    const result = change();
    this.isWhole = this.isAltered = true;
    return result;
  }

  private async isPastSplit(configNumber: number, signal: AbortSignal): Promise<boolean> {
    const { feed } = this.context;
    await feed.waitFor(configNumber, signal);
    const { shardCount, growth } = feed.layout;
    return shardCount > this.parts.id.shardCount && configNumber >= (growth?.splitNumber ?? 0);
  }

  private *capture(put: PutState): Steps<Head> {
    const { shard, head } = this.parts;
    this.checkUsable();
    const { logOffset, logTrail } = this;
    this.isAltered = false;
    const isLast = this.split.signal.aborted || undefined;
    if (leadersOf(logTrail) !== this.storedLeaders) put(LOG_TRAIL_KEY, encodeLogTrail(logTrail));
    this.storedLeaders = leadersOf(logTrail);
    yield* shard.checkpointInSteps(put);
    // The book may have forgotten this config meanwhile, and with it the numbers of its fences.
    this.checkUsable();
    const taken = { lineage: head.lineage, logOffset, ...configOfHead(shard.config), isLast };
    this.stopsAt.set(taken, shard.stops.checkpointed);
    this.broadcaster.noteCapture(taken);
    return taken;
  }

  private async checkpointRegularly(signal: AbortSignal): Promise<void> {
    const { index, shardCount } = this.parts.id;
    const { checkpointIntervalMs } = this.context;
    // Shards take turns, so that a worker's checkpoints do not all fall at once.
    let delayMs = (checkpointIntervalMs * (index + 1)) / shardCount;
    for (; !signal.aborted; delayMs = checkpointIntervalMs)
      await this.relief.checkpointWithin(delayMs, () => this.checkpointIfChanged(signal), signal);
  }

  private async checkpointIfChanged(signal: AbortSignal): Promise<void> {
    if (this.hasEnded) return;
    const hasChanged = this.split.signal.aborted || this.logOffset !== this.checkpointer.committed.logOffset;
    const { outbox, shard } = this.parts;
    if (
      hasChanged ||
      Date.now() - this.checkpointer.committedAtMs >= LONGEST_IDLE_MS ||
      this.isAltered ||
      outbox.hasChangedHeld ||
      outbox.encodedBytes > 0 ||
      shard.stops.hasChanged
    )
      await this.checkpointer.checkpoint(signal);
  }

  private async moveInRange(error: OffsetOutOfRangeError, signal: AbortSignal): Promise<void> {
    const name = nameOf(this.parts.id);
    const divergence = error instanceof LogTruncatedError ? error.divergence : undefined;
    // A zombie finds the log trimmed by the real owner, and has lost nothing. Its checkpoint fails here.
    // After a truncation, a checkpoint would trim the entries that have taken the lost ones' offsets.
    if (!divergence) await this.checkpointer.checkpoint(signal);
    const { offset, trail } = divergence ?? { offset: error.earliestOffset, trail: [] };
    const what = divergence
      ? `had read its log to offset ${this.logOffset}, but it has since been cut short, as by an unclean leader election, and events may be lost`
      : `needs its log from offset ${this.logOffset}, which Kafka no longer holds`;
    const message = `Shard ${name} ${what}; going on from ${offset}`;
    await raiseAlarm(
      this.context.worker,
      { id: `shard/${name}/${this.logOffset}`, code: 'shard-log-lost', message },
      signal,
    );
    this.logOffset = offset;
    this.earlierTrail = { topicId: divergence && this.logTrail.topicId, trail };
    this.applying = this.storedLeaders = undefined;
  }

  private isKeepingUp(): boolean {
    this.checkUsable();
    return !this.hasLogStopped && !this.isBehind;
  }

  private checkUsable(): void {
    const { book, number } = this.parts.shard.config;
    if (!this.isWhole) throw new Error('an entry of the log failed half-way');
    // The horizon follows every shard's checkpoint, so only a zombie can be behind it.
    if (number < book.horizon) throw new Error('another owner has taken this shard past its config');
  }
}
