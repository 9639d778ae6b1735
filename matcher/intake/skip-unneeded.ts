/**
 * Keeps the lanes that nothing needs at their partitions' ends, without reading them. The order matters:
 *
 *     1. ask where each partition ends
 *     2. catch up with the config topic
 *     3. move the lanes that are still unneeded to those ends
 *
 * So whatever is skipped was produced before any subscription that needs it was published, let alone active.
 * And a lane that wakes has about one interval of backlog.
 */
import { retry, sleep } from '../../shared/runtime/retry.ts';
import type { ConfigFeed } from '../config-feed.ts';
import type { WorkerContext } from '../ports.ts';
import type { LaneReader } from './lane-reader.ts';
import type { SourceTopics } from './source-topics.ts';

const SKIP_INTERVAL_MS = 500;

export interface SkipContext {
  worker: WorkerContext;
  feed: ConfigFeed;
  topics: SourceTopics;
  idleLanes(): LaneReader[];
  /** Wakes the lanes that the newest config needs. */
  followNeeds(): void;
}

async function skipOnce(context: SkipContext, signal: AbortSignal): Promise<void> {
  const topics = [...new Set(context.idleLanes().map(({ topic }) => topic))];
  if (topics.length === 0) return;
  const askedAtMs = Date.now();
  const answers = await Promise.allSettled(topics.map((topic) => context.topics.offsets(topic)));
  await context.feed.catchUp(signal);
  context.followNeeds();
  for (const lane of context.idleLanes()) {
    const answer = answers[topics.indexOf(lane.topic)];
    const end = answer?.status === 'fulfilled' ? answer.value[lane.partition] : undefined;
    if (end !== undefined) lane.skipTo(end.endOffset, askedAtMs);
  }
  for (const answer of answers) if (answer.status === 'rejected') throw answer.reason;
}

export async function skipUnneeded(context: SkipContext, signal: AbortSignal): Promise<void> {
  const options = { what: 'find the ends of unneeded topics', signal, log: context.worker.log };
  for (; !signal.aborted; await sleep(SKIP_INTERVAL_MS, signal)) {
    await retry(options, () => skipOnce(context, signal));
  }
}
