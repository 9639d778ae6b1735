/** Waiting until the archive has all that Kafka held when a question was put. */
import { readLayout } from '../../shared/database/cluster.ts';
import type { Layout } from '../../shared/layout.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import { topicsOf } from '../../shared/topics.ts';
import type { ArchiverContext } from '../context.ts';
import { selectPositions } from './positions.ts';

const POLL_MS = 50;
/** Longer than a full round takes. A wait with a time limit ends sooner once the archive has stood still this long. */
const STANDSTILL_MS = 90_000;

interface End {
  topic: string;
  partition: number;
  endOffset: number;
  /** An heir with no position is behind even if its log is empty, since its parent's has not been read. */
  isInherited?: boolean;
}

async function endsOf({ kafka }: ArchiverContext, topic: string): Promise<End[]> {
  return (await kafka.admin.offsetsIfAny(topic)).map((each) => ({ ...each, topic }));
}

async function shardEndsOf(context: ArchiverContext, layout: Layout): Promise<End[]> {
  const isInherited = layout.shardCount > layout.firstShardCount;
  return (await endsOf(context, topicsOf(layout).shardLog)).map((end) => ({ ...end, isInherited }));
}

/** False if the time runs out first, or the archive gets no further. `setWaiting` hurries the archivers. */
export async function catchUp(
  context: ArchiverContext,
  { deliveryTopics, timeoutMs }: { deliveryTopics: readonly string[]; timeoutMs: number },
  setWaiting: (isWaiting: boolean) => Promise<unknown>,
): Promise<boolean> {
  const { db, signal } = context;
  const deadlineMs = Date.now() + timeoutMs;
  let ends = (await Promise.all(deliveryTopics.map((topic) => endsOf(context, topic)))).flat();
  let shardLog: string | undefined;
  let progress = { offsetSum: Number.NaN, atMs: 0 };
  for (let isAsked = false; ; await sleep(POLL_MS, signal)) {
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
    // What was in a topic that has since been deleted will never be archived.
    const [awaited] = ends;
    if (
      awaited &&
      !(await endsOf(context, awaited.topic)).some(({ endOffset }) => endOffset >= awaited.endOffset)
    )
      ends = ends.filter(({ topic }) => topic !== awaited.topic);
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
