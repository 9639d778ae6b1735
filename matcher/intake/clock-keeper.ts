/**
 * Writes a source's clock to every shard's log. The matcher that reads the source's first partition does this.
 * Each entry is true whoever writes it, so a second keeper, such as a zombie, does no harm.
 */
import { appendInOrder } from '../../shared/kafka/append-in-order.ts';
import { retry, sleep } from '../../shared/runtime/retry.ts';
import { encodeClock } from '../../shared/shard-log/entry.ts';
import { topicsOf } from '../../shared/topics.ts';
import type { RuleBook } from '../core/rules/rule-book.ts';
import type { IntakeContext } from '../ports.ts';
import type { SourceTies } from './source-ties.ts';
import type { SourceView } from './source-view.ts';
import { StallChecker } from './stall-checker.ts';

/** How often a stalled source looks for a `startsAt` that the wall clock has passed. */
const STALL_LOOK_INTERVAL_MS = 1000;

export interface KeeperContext {
  worker: IntakeContext;
  source: SourceView;
  ties: SourceTies;
  book: RuleBook;
  intervalMs: number;
  /** Asks Kafka for the source's partitions. */
  refreshPartitions(): Promise<void>;
}

export async function keepClock(context: KeeperContext, signal: AbortSignal): Promise<void> {
  const { worker, source, intervalMs } = context;
  const { appender, log, layout } = worker;
  const topic = topicsOf(layout).shardLog;
  const checker = new StallChecker(context.ties);
  let written = { clockMs: 0, stalled: false, atMs: 0 };
  const hasNews = (): boolean => {
    const { clockMs, stalled } = source.reading();
    if (checker.isDue(source.seenDrainedAtMs())) return true;
    if (clockMs > written.clockMs || stalled !== written.stalled) return true;
    return stalled && hasStartedSince(context, written.atMs);
  };

  while (!signal.aborted) {
    if (!(await source.progress.changed.until(hasNews, signal, STALL_LOOK_INTERVAL_MS)) && !hasNews())
      continue;
    const { clockMs, stalled } = source.reading();
    const isCheckDue = checker.isDue(source.seenDrainedAtMs());
    const rested = sleep(intervalMs, signal);
    // A partition added since the last look may already hold events that this reading would make late.
    const { lanes } = source;
    await retry({ what: 'look up partitions', signal, log }, context.refreshPartitions);
    // Whichever look-up found it: another may have done so while this one was under way.
    if (source.lanes !== lanes) continue;

    written = { clockMs: Math.max(clockMs, written.clockMs), stalled, atMs: Date.now() };
    const check = isCheckDue ? checker.next(written.atMs) : undefined;
    const value = encodeClock({
      sourceSerial: source.config.serial,
      configNumber: source.configNumber,
      clockMs: written.clockMs,
      stalledAtMs: stalled ? written.atMs : null,
      check,
    });
    await Promise.all(
      Array.from({ length: layout.shardCount }, (_, partition) =>
        appendInOrder(appender, { topic, partition, signal, log }, [{ key: null, value }]),
      ),
    );
    if (check !== undefined) checker.noteStored(check, Date.now());
    await rested;
  }
}

/** Shards have no wall clock, so they must be told when an `includePresent` subscription starts in a stall. */
function hasStartedSince({ book, source }: KeeperContext, sinceMs: number): boolean {
  const nowMs = Date.now();
  return [...book.presenceRules].some(
    ({ scenario, startsAtMs }) =>
      scenario.source === source.id && startsAtMs > sinceMs && startsAtMs <= nowMs,
  );
}
