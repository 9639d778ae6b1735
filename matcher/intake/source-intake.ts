import type { Reader } from '../../shared/kafka/log.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import { runTogether, Task } from '../../shared/runtime/task.ts';
import { compileRecordDecoder } from '../../shared/sources/record-decoder.ts';
import { intakeGroup } from '../../shared/topics.ts';
import { type Lane, laneKey } from '../core/events/event.ts';
import type { RuleBook } from '../core/rules/rule-book.ts';
import type { WorkerContext } from '../ports.ts';
import { keepClock } from './clock-keeper.ts';
import { Dispatcher } from './dispatcher.ts';
import { type LaneContext, LaneReader } from './lane-reader.ts';
import type { SourceView } from './source-view.ts';

export type Partition = Pick<Lane, 'topic' | 'partition'>;

export interface IntakeOptions {
  packWindowMs: number;
  maxEventsAhead: number;
}

/** Giving up the wait only makes the next reader repeat some events. */
const HANDOVER_TIMEOUT_MS = 3000;
const MIRROR_INTERVAL_MS = 2000;

/** This matcher's share of one version of a source: some of its lanes, and perhaps its clock. */
export class SourceIntake {
  readonly source: SourceView;
  private readonly worker: WorkerContext;
  private readonly reader: Reader & { close(): Promise<void> };
  private readonly laneContext: LaneContext;
  private readonly lanes = new Map<string, Partition & { task: Task }>();
  private readonly background: Task;
  private readonly signal: AbortSignal;
  private readonly startKeeper: () => Task;
  private keeper: Task | undefined;

  constructor(
    context: { worker: WorkerContext; book: RuleBook; refreshPartitions(): Promise<boolean> },
    source: SourceView,
    options: IntakeOptions,
    signal: AbortSignal,
  ) {
    const { worker } = context;
    const header = { sourceSerial: source.config.serial, configNumber: source.configNumber };
    const dispatcher = new Dispatcher(worker, header, options.packWindowMs);
    this.source = source;
    this.worker = worker;
    this.signal = signal;
    this.reader = worker.kafka.openReader();
    this.laneContext = {
      worker,
      source,
      dispatcher,
      reader: this.reader,
      decode: compileRecordDecoder(source.config.body),
      maxEventsAhead: options.maxEventsAhead,
    };
    const keeperContext = { ...context, source, intervalMs: options.packWindowMs };
    this.startKeeper = () => new Task(signal, (stop) => keepClock(keeperContext, stop), worker.fail);
    this.background = new Task(
      signal,
      (stop) => runTogether(stop, [(each) => dispatcher.run(each), (each) => this.mirrorPositions(each)]),
      worker.fail,
    );
  }

  /** Reads exactly these partitions from now on. Resolves once those given up are handed over. */
  async setPartitions(partitions: readonly Partition[]): Promise<void> {
    const wanted = new Map(partitions.map((partition) => [laneKey(partition), partition]));
    let isHandingOver = false;
    for (const [key, { task }] of this.lanes) {
      if (wanted.has(key)) continue;
      this.lanes.delete(key);
      void task.stop();
      isHandingOver = true;
    }
    for (const [key, { topic, partition }] of wanted) {
      if (this.lanes.has(key)) continue;
      const lane = new LaneReader(this.laneContext, topic, partition);
      const task = new Task(this.signal, (stop) => lane.run(stop), this.worker.fail);
      this.lanes.set(key, { topic, partition, task });
    }
    if (wanted.has(this.source.lanes[0])) {
      this.keeper ??= this.startKeeper();
    } else {
      void this.keeper?.stop();
      this.keeper = undefined;
    }
    if (isHandingOver) await this.laneContext.dispatcher.drain(this.signal, HANDOVER_TIMEOUT_MS);
  }

  async close(): Promise<void> {
    await this.setPartitions([]);
    void this.background.stop();
    await this.reader.close();
  }

  /** Weir reads its positions from the progress topic. This copy lets ordinary Kafka tools show its lag. */
  private async mirrorPositions(signal: AbortSignal): Promise<void> {
    let mirrored = '';
    for (; !signal.aborted; await sleep(MIRROR_INTERVAL_MS, signal)) {
      const offsets = [...this.lanes].flatMap(([key, { topic, partition }]) => {
        const offset = this.source.progress.clock.markOf(key)?.nextOffset;
        return offset === undefined ? [] : [{ topic, partition, offset }];
      });
      if (offsets.length === 0 || JSON.stringify(offsets) === mirrored) continue;
      try {
        await this.worker.kafka.admin.commitGroupOffsets(intakeGroup(this.source.id), offsets);
        mirrored = JSON.stringify(offsets);
      } catch (error) {
        this.worker.log.debug({ cause: String(error) }, 'could not mirror the positions of a source');
      }
    }
  }
}
