import { appendInOrder } from '../../shared/kafka/append-in-order.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import { encodeStatusRecord } from '../../shared/status/status-record.ts';
import { TOPICS } from '../../shared/topics.ts';
import type { WorkerContext } from '../ports.ts';
import type { FeedWatch } from './feed-watch.ts';
import type { SourceView } from './source-view.ts';

const REPORT_INTERVAL_MS = 1000;

/** Tells the gateways what this matcher has seen of a source. Once the feed is quiet, the record that stays has no signs. */
export class FeedReporter {
  private readonly worker: WorkerContext;
  private readonly source: SourceView;
  private readonly watch: FeedWatch;
  private last = { deadLetters: 0, hadSigns: false };

  constructor(worker: WorkerContext, source: SourceView, watch: FeedWatch) {
    this.worker = worker;
    this.source = source;
    this.watch = watch;
  }

  async run(signal: AbortSignal): Promise<void> {
    for (; !signal.aborted; await sleep(REPORT_INTERVAL_MS, signal)) await this.report(signal);
  }

  /** For a source that is no longer read here. Its last signs are dropped, as they may name a subject. */
  finish(signal: AbortSignal): Promise<void> {
    this.watch.take();
    return this.report(signal);
  }

  private async report(signal: AbortSignal): Promise<void> {
    const { appender, log } = this.worker;
    const { config, progress } = this.source;
    const [signs, deadLetters] = [this.watch.take(), progress.clock.deadLetterCount];
    if (!signs && !this.last.hadSigns && deadLetters === this.last.deadLetters) return;
    this.last = { deadLetters, hadSigns: signs !== undefined };
    const record = encodeStatusRecord({ type: 'feed', serial: config.serial, deadLetters, signs });
    await appendInOrder(appender, { topic: TOPICS.status, partition: 0, signal, log }, [record]);
  }
}
