/** Where to go on reading on another cluster. Offsets mean nothing there, but records keep their timestamps. */

import { readToEnd } from '../../../shared/kafka/follow.ts';
import { startOf } from '../../../shared/model/source-cluster.ts';
import { compareMarks, decodeLaneMark, type LaneMark, moveOf } from '../../../shared/sources/lane-mark.ts';
import { TOPICS } from '../../../shared/topics.ts';
import { fromKafka } from '../../http/from-kafka.ts';
import type { Services } from '../../sync/services.ts';
import type { StoredSource } from './queries.ts';

/** From Weir's own cluster, since the one that is being left may be dead. */
export async function readMarks(
  { kafka, log }: Pick<Services, 'log' | 'kafka'>,
  sourceSerial: number,
): Promise<LaneMark[]> {
  const marks = new Map<string, LaneMark>();
  const reader = kafka.openReader({ maxWaitMs: 10, maxPartitionBytes: 8 * 2 ** 20 });
  const done = new AbortController();
  const from = { topic: TOPICS.progress, partition: 0, offset: 0, signal: done.signal, log };
  const reading = readToEnd(reader, from, (fetched) =>
    fetched.forEach((record) => {
      const key = String(record.key());
      const value = key.startsWith(`${sourceSerial}/`) ? record.value() : null;
      if (value === null) return;
      const mark = decodeLaneMark(value);
      if (compareMarks(mark, marks.get(key) ?? mark) >= 0) marks.set(key, mark);
    }),
  );
  try {
    await fromKafka(log, reading);
  } finally {
    done.abort();
    await reader.close();
  }
  return [...marks.values()];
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
