/** Waiting until the archive has all that Kafka held when a question was put. */
import { readLayout } from '../../shared/database/cluster.ts';
import type { Layout } from '../../shared/layout.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import { topicsOf } from '../../shared/topics.ts';
import type { ArchiverContext } from '../context.ts';
import { selectPositions } from './positions.ts';

const POLL_MS = 50;
const POLLS_PER_LOOK_AT_KAFKA = 20;
/** Longer than a full round takes. A wait with a time limit ends sooner once the archive has stood still this long. */
const STANDSTILL_MS = 90_000;

interface End {
  topic: string;
  partition: number;
  endOffset: number;
  /** An heir with no position is behind even if its log is empty, since its parent's has not been read. */
  isInherited?: boolean;
}

async function shardEndsOf({ kafka }: ArchiverContext, layout: Layout): Promise<End[]> {
  const isInherited = layout.shardCount > layout.firstShardCount;
  return (await kafka.admin.endOffsets([topicsOf(layout).shardLog])).map((end) => ({ ...end, isInherited }));
}

/** What was in a topic that has since been deleted will never be archived, even if the topic has been made again. */
async function stillInKafka({ kafka }: ArchiverContext, ends: readonly End[]): Promise<End[]> {
  const now = await kafka.admin.endOffsets([...new Set(ends.map(({ topic }) => topic))]);
  const offsets = new Map(now.map(({ topic, partition, endOffset }) => [`${topic}/${partition}`, endOffset]));
  return ends.filter(
    ({ topic, partition, endOffset }) => (offsets.get(`${topic}/${partition}`) ?? -1) >= endOffset,
  );
}

/** False if the time runs out first, or the archive gets no further. `setWaiting` hurries the archivers. */
export async function catchUp(
  context: ArchiverContext,
  { deliveryTopics, timeoutMs }: { deliveryTopics: readonly string[]; timeoutMs: number },
  setWaiting: (isWaiting: boolean) => Promise<unknown>,
): Promise<boolean> {
  const { db, kafka, signal } = context;
  const deadlineMs = Date.now() + timeoutMs;
  let ends: End[] = await kafka.admin.endOffsets(deliveryTopics);
  let shardLog: string | undefined;
  let progress = { offsetSum: Number.NaN, atMs: 0 };
  for (let [isAsked, pollCount] = [false, 1]; ; pollCount++, await sleep(POLL_MS, signal)) {
    signal.throwIfAborted();
    // A log with a split in it is never read to its end, so the heirs' logs are awaited in its place.
    const layout = await readLayout(db);
    if (shardLog !== topicsOf(layout).shardLog) {
      ends = [...(await shardEndsOf(context, layout)), ...ends.filter(({ topic }) => topic !== shardLog)];
      shardLog = topicsOf(layout).shardLog;
    }
    const parentsLog = layout.growth
      ? [topicsOf({ ...layout, shardCount: layout.growth.fromShardCount }).shardLog]
      : [];
    const stored = await selectPositions(db, [...parentsLog, ...new Set(ends.map(({ topic }) => topic))]);
    const offsets = new Map(
      stored.map(({ topic, partition, nextOffset }) => [`${topic}/${partition}`, nextOffset]),
    );
    const offsetOf = ({ topic, partition, isInherited }: End): number =>
      offsets.get(`${topic}/${partition}`) ?? (isInherited ? -1 : 0);
    ends = ends.filter((end) => offsetOf(end) < end.endOffset);
    if (pollCount % POLLS_PER_LOOK_AT_KAFKA === 0) ends = await stillInKafka(context, ends);
    const hasCaughtUp = ends.length === 0 && (await readLayout(db)).shardCount === layout.shardCount;
    const offsetSum = [
      ...ends.map(offsetOf),
      ...stored.flatMap(({ topic, nextOffset }) => (parentsLog.includes(topic) ? nextOffset : [])),
    ].reduce((sum, offset) => sum + offset, 0);
    if (offsetSum !== progress.offsetSum) progress = { offsetSum, atMs: Date.now() };
    const standsStill = Number.isFinite(timeoutMs) && Date.now() > progress.atMs + STANDSTILL_MS;
    const isOver = hasCaughtUp || standsStill || Date.now() > deadlineMs;
    if (isAsked === isOver) await setWaiting(!isOver);
    if (isOver) return hasCaughtUp;
    isAsked = true;
  }
}
