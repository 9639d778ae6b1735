import { follow, readToEnd } from '../../shared/kafka/follow.ts';
import type { Fetched, Reader } from '../../shared/kafka/log.ts';
import { Condition } from '../../shared/runtime/condition.ts';
import { TOPICS } from '../../shared/topics.ts';
import type { WorkerContext } from '../ports.ts';
import { decodeLaneMark } from './lane-mark.ts';
import { SourceClock } from './source-clock.ts';

export interface SourceProgress {
  readonly clock: SourceClock;
  readonly changed: Condition;
  /** Rises with each change. */
  version: number;
}

/** Every lane's mark, from every matcher, as the progress topic has them. */
export class ProgressBoard {
  private readonly sources = new Map<number, SourceProgress>();
  private readonly reader: Reader;
  private readonly log: WorkerContext['log'];
  private offset = 0;

  constructor({ kafka, log }: WorkerContext) {
    this.reader = kafka.openReader({ maxWaitMs: 5000 });
    this.log = log;
  }

  of(sourceSerial: number): SourceProgress {
    let progress = this.sources.get(sourceSerial);
    if (progress === undefined) {
      progress = { clock: new SourceClock(), changed: new Condition(), version: 0 };
      this.sources.set(sourceSerial, progress);
    }
    return progress;
  }

  async load(signal: AbortSignal): Promise<void> {
    this.offset = await readToEnd(this.reader, this.position(signal), (fetched) => this.observe(fetched));
  }

  follow(signal: AbortSignal): Promise<void> {
    return follow(this.reader, this.position(signal), (fetched) => this.observe(fetched));
  }

  private observe(fetched: Fetched): void {
    const touched = new Set<SourceProgress>();
    fetched.forEach((record) => {
      const value = record.value();
      if (value === null) return;
      const mark = decodeLaneMark(value);
      const progress = this.of(mark.sourceSerial);
      progress.clock.observe(mark);
      progress.version++;
      touched.add(progress);
    });
    for (const { changed } of touched) changed.notify();
  }

  private position(signal: AbortSignal): Parameters<typeof follow>[1] {
    return { topic: TOPICS.progress, partition: 0, offset: this.offset, signal, log: this.log };
  }
}
