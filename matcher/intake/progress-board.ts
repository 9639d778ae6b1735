import type { Fetched } from '../../shared/kafka/log.ts';
import { Condition } from '../../shared/runtime/condition.ts';
import { decodeLaneMark } from '../../shared/sources/lane-mark.ts';
import { topicsOf } from '../../shared/topics.ts';
import type { IntakeContext } from '../ports.ts';
import { TopicTail } from '../topic-tail.ts';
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
  private readonly tail: TopicTail;

  constructor(worker: IntakeContext) {
    this.tail = new TopicTail(worker, topicsOf(worker.layout).progress);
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
    await this.tail.load(signal, (fetched) => this.observe(fetched));
  }

  follow(signal: AbortSignal): Promise<void> {
    return this.tail.follow(signal, (fetched) => this.observe(fetched));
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
}
