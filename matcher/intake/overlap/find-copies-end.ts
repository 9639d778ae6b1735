import type { RecordView } from '../../../shared/kafka/log.ts';
import { retry } from '../../../shared/runtime/retry.ts';
import type { LaneMark } from '../../../shared/sources/lane-mark.ts';
import type { LaneContext } from '../lane-context.ts';
import { scan } from './find-record.ts';
import { printOf, stampOf } from './prints.ts';

/** Enough to reach back past transaction markers and aborted records. */
const TAIL_OFFSETS = 1000;

/**
 * A topic with a new id may be a copy of the old one, as when the cluster's address has been pointed at a mirror.
 * Returns the offset after the run of records that the lane has taken, if there is one. A record that is sent again
 * has a later timestamp, and so is no copy.
 */
export async function findCopiesEnd(
  { worker: { log }, topics, overlaps }: LaneContext,
  { topic, partition, lastRecord }: LaneMark,
  { earliestOffset, endOffset }: { earliestOffset: number; endOffset: number },
  signal: AbortSignal,
): Promise<number | undefined> {
  if (lastRecord === undefined) return undefined;
  const nearOffset = await retry({ what: `find a place in ${topic}`, signal, log }, () =>
    topics.offsetAtTime(topic, partition, lastRecord.timestampMs - overlaps.overlapMs),
  );
  // A copy that stopped long before the original ends in records that were taken.
  const offset = Math.max(earliestOffset, Math.min(nearOffset ?? endOffset, endOffset - TAIL_OFFSETS));
  const from = { topic, partition, offset, signal, log };
  let firstMs = Infinity;
  await scan(topics, from, (record) => {
    firstMs = stampOf(record);
    return false;
  });
  if (firstMs > lastRecord.timestampMs) return undefined;

  const { copies, newestMs } = await overlaps.takenBy(topic, partition);
  const isCopy = (record: RecordView): boolean =>
    stampOf(record) <= newestMs && copies.spendCopy(printOf(record));
  let nextOffset: number | undefined;
  await scan(topics, from, (record) => {
    if (record.valueStart < 0) return true;
    if (!isCopy(record)) return nextOffset === undefined && stampOf(record) <= newestMs;
    nextOffset = record.offset + 1;
    return true;
  });
  return nextOffset;
}
