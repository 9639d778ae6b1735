/** Where to go on reading on another cluster. Offsets mean nothing there, but records keep their timestamps. */

import { readLayout } from '../../../shared/database/cluster.ts';
import { startOf } from '../../../shared/model/source-cluster.ts';
import { type LaneMark, moveOf } from '../../../shared/sources/lane-mark.ts';
import { fromKafka } from '../../http/from-kafka.ts';
import { readMarks } from '../../sync/read-marks.ts';
import type { Services } from '../../sync/services.ts';
import type { StoredSource } from './queries.ts';

/** From Weir's own cluster, since the one that is being left may be dead. */
export async function readSourceMarks(
  services: Pick<Services, 'db' | 'log' | 'kafka'>,
  sourceSerial: number,
): Promise<LaneMark[]> {
  const [layout, done] = [await readLayout(services.db), new AbortController()];
  const marks = await fromKafka(services.log, readMarks(services, layout, done.signal)).finally(() =>
    done.abort(),
  );
  return marks.filter((mark) => mark.sourceSerial === sourceSerial);
}

/**
 * A timestamp before that of every unread record of a topic, if timestamps are out of order by less than the
 * overlap. It is one for all partitions, as the other cluster may have dealt the records out differently.
 */
export function resumeTimeMs(
  source: StoredSource,
  topic: string,
  allMarks: readonly LaneMark[],
  overlapMs: number,
): number {
  const ofTopic = allMarks.filter((mark) => mark.topic === topic);
  // A topic that was taken out of the source has stood still since, through any moves.
  const move = source.body.topics.includes(topic) ? source.moves : Math.max(...ofTopic.map(moveOf));
  const marks = ofTopic.filter((mark) => moveOf(mark) >= move);
  const { offsets, resumption } = startOf(source, topic);
  const isFromStart = ofTopic.length === 0 || !source.body.topics.includes(topic);
  const sinceMs = isFromStart && source.body.startFrom === 'earliest' ? 0 : source.sinceMs;
  // A lane that has taken nothing since the last move is where that move found it.
  const unreadMs = resumption ? resumption.fromMs + overlapMs : sinceMs;
  const newestRecordMs = Math.max(...marks.flatMap(({ lastRecord }) => lastRecord?.timestampMs ?? []));
  const timesMs = marks.map(({ emptyAtMs, lastRecord }) => {
    if (emptyAtMs === null) return lastRecord?.timestampMs ?? unreadMs;
    // Not the wall clock alone: a producer may stamp its records with the events' own, older, times.
    if (Number.isFinite(newestRecordMs)) return Math.min(emptyAtMs, newestRecordMs);
    // A mirror that has brought nothing new may only be behind.
    return resumption ? unreadMs : emptyAtMs;
  });
  const partitionCount = offsets.length || 1;
  if (marks.length < partitionCount) timesMs.push(unreadMs);
  return Math.max(0, Math.floor(Math.min(...timesMs) - overlapMs));
}
