import { LogTruncatedError, type OffsetOutOfRangeError, TopicReplacedError } from '../../shared/kafka/log.ts';
import { retry } from '../../shared/runtime/retry.ts';
import type { LaneMark } from '../../shared/sources/lane-mark.ts';
import { raiseAlarm } from '../raise-alarm.ts';
import type { LaneContext } from './lane-context.ts';
import { findCopiesEnd } from './overlap/find-copies-end.ts';

/**
 * Where a lane goes on when its partition does not continue from its mark. Waiting would not bring the records back,
 * and would lose more. So: the alarm first, then go on. Offsets that may be given again get a new epoch.
 */
export async function moveInRange(
  context: LaneContext,
  mark: LaneMark,
  error: OffsetOutOfRangeError,
  signal: AbortSignal,
): Promise<LaneMark> {
  const { source, worker, topics } = context;
  const { earliestOffset, endOffset } = error;
  const { topic, partition, epoch, nextOffset, topicId, lastRecord } = mark;
  const where = `partition ${partition} of ${topic} (source ${source.id})`;
  const id = `${source.config.serial}/${topic}/${partition}/${epoch}/${nextOffset}`;
  const reset = async (what: string, position: Partial<LaneMark>): Promise<LaneMark> => {
    const message = `Weir had read ${where} to offset ${nextOffset}, but ${what}`;
    await raiseAlarm(worker, { id, code: 'source-partition-reset', message }, signal);
    return { ...mark, epoch: epoch + 1, trail: [], emptyAtMs: null, ...position };
  };
  const fromStart = { topicId: undefined, nextOffset: earliestOffset };

  if (error instanceof TopicReplacedError) {
    const offset = await findCopiesEnd(context, mark, error, signal);
    if (offset === undefined)
      return reset('the topic has since been deleted and made again; reading it from its start', fromStart);
    const what = `the topic has since been replaced by a copy; going on from offset ${offset}, after the records that Weir had read`;
    return reset(what, { topicId: undefined, nextOffset: offset });
  }
  if (error instanceof LogTruncatedError) {
    const { offset, trail } = error.divergence;
    const what = `it has since been cut short, as by an unclean leader election. The new leader lacks records that Weir had read, and any that followed them unread are lost; going on from offset ${offset}`;
    return reset(what, { nextOffset: offset, trail });
  }
  if (nextOffset < earliestOffset) {
    const message = `Offsets ${nextOffset} to ${earliestOffset - 1} in ${where} were removed before Weir read them`;
    await raiseAlarm(worker, { id, code: 'source-records-lost', message }, signal);
    return { ...mark, nextOffset: earliestOffset, trail: [] };
  }
  // Without an id, a shorter topic is more likely one that was made again.
  if (topicId === undefined)
    return reset('it has since been cut short; reading it from its start', fromStart);

  // No leader epoch tells where the cut is, so timestamps must: what is newer than the last record read is unread.
  const newerOffset =
    lastRecord &&
    (await retry({ what: `find a place in ${topic}`, signal, log: worker.log }, () =>
      topics.offsetAtTime(topic, partition, lastRecord.timestampMs + 1),
    ));
  const offset = Math.min(newerOffset ?? endOffset, endOffset);
  const what = `it has since been cut short; going on from offset ${offset}, after the records that are no newer than the last one read`;
  return reset(what, { nextOffset: offset });
}
