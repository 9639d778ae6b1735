import type { SourceConfig } from '../../../shared/config/change.ts';
import type { KafkaAdmin, PartitionOffsets } from '../../../shared/kafka/client.ts';
import type { Source } from '../../../shared/model/source.ts';
import {
  DEFAULT_OVERLAP_SECONDS,
  isSameLocation,
  locationOf,
  type Resumption,
  startOf,
  type TopicStart,
} from '../../../shared/model/source-cluster.ts';
import { moveOf } from '../../../shared/sources/lane-mark.ts';
import { isSameJson } from '../../http/merge-patch.ts';
import type { Services } from '../../sync/services.ts';
import { onCluster } from './cluster.ts';
import { readSourceMarks, resumeTimeMs } from './move.ts';
import type { StoredSource } from './queries.ts';
import { readTopicEnds } from './topic-ends.ts';

/** Where each topic would be read from, were it new to the source or had the source moved. */
export interface Placement {
  /** A topic that does not exist is left out. */
  offsets: ReadonlyMap<string, number[]>;
  /** Of the topics that were being read on another cluster. */
  resumptions: ReadonlyMap<string, Resumption>;
  missingTopics: string[];
  sinceMs: number;
}

export const isMove = (old: SourceConfig | undefined, body: Source): boolean =>
  old !== undefined && !isSameLocation(locationOf(old.body), locationOf(body));

/**
 * Only a topic that is new to the source takes its present start or end. One that did not exist when it was added
 * keeps having no offsets, since all that it will ever hold came later.
 */
export function startOffsetsOf(
  body: Source,
  old: SourceConfig | undefined,
  placement: Placement,
): SourceConfig['startOffsets'] {
  return body.topics.flatMap((topic): TopicStart[] => {
    if (old?.body.topics.includes(topic) && !isMove(old, body))
      return old.startOffsets.filter(([name]) => name === topic);
    const [offsets, resumption] = [placement.offsets.get(topic), placement.resumptions.get(topic)];
    if (resumption) return [[topic, offsets ?? [], resumption]];
    return offsets ? [[topic, offsets]] : [];
  });
}

/** Where each partition's records from `timeMs` on begin. The ends were taken first, so none slips in before them. */
export function offsetsFrom(
  admin: KafkaAdmin,
  topic: string,
  partitions: readonly PartitionOffsets[],
  timeMs: number,
): Promise<number[]> {
  return Promise.all(
    partitions.map(async ({ partition, earliestOffset, endOffset }) => {
      if (timeMs === 0) return earliestOffset;
      if (timeMs === Infinity) return endOffset;
      return Math.min(endOffset, (await admin.offsetAtTime(topic, partition, timeMs)) ?? endOffset);
    }),
  );
}

/** A topic that is put back with `startFrom: earliest` goes on from its marks too, if it was last read elsewhere. */
async function findResumptions(
  services: Pick<Services, 'db' | 'log' | 'kafka'>,
  body: Source,
  old: StoredSource,
): Promise<Map<string, Resumption>> {
  const move = old.moves + (isMove(old, body) ? 1 : 0);
  const isKnown = (topic: string): boolean => old.body.topics.includes(topic);
  const candidates = body.topics.filter((topic) =>
    isKnown(topic) ? move > old.moves : move > 0 && body.startFrom === 'earliest',
  );
  if (candidates.length === 0) return new Map();
  const marks = await readSourceMarks(services, old.serial);
  const wasReadElsewhere = (topic: string): boolean => {
    const moves = marks.filter((mark) => mark.topic === topic).map(moveOf);
    return moves.length > 0 && Math.max(...moves) < move;
  };
  const overlapMs = 1000 * ((body.mirror ?? old.body.mirror)?.overlapSeconds ?? DEFAULT_OVERLAP_SECONDS);
  return new Map(
    candidates
      .filter((topic) => isKnown(topic) || wasReadElsewhere(topic))
      .map((topic) => {
        const earlier = startOf(old, topic).resumption;
        const fromMs = resumeTimeMs(old, topic, marks, overlapMs);
        const createdAtMs =
          old.moves === 0 && body.startFrom === 'latest' ? old.sinceMs : earlier?.createdAtMs;
        return [topic, { fromMs, earlierFromMs: earlier?.fromMs, createdAtMs }];
      }),
  );
}

/** Asks Kafka, and so runs before the change's transaction. */
export async function findPlacement(
  services: Pick<Services, 'db' | 'log' | 'kafka'>,
  body: Source,
  old: StoredSource | undefined,
): Promise<Placement> {
  const { kafka } = locationOf(body);
  const isKnown = (topic: string): boolean => old?.body.topics.includes(topic) ?? false;
  const resumptions = old ? await findResumptions(services, body, old) : new Map<string, Resumption>();
  let sinceMs = body.startFrom === 'earliest' ? 0 : Date.now();
  if (old && isMove(old, body)) {
    if (resumptions.size > 0) sinceMs = Math.min(...[...resumptions.values()].map(({ fromMs }) => fromMs));
  } else if (old && kafka && isSameJson(kafka, locationOf(old.body).kafka) && body.topics.every(isKnown)) {
    // A source can be paused, or given a mirror, while its cluster is down.
    return { offsets: new Map(), resumptions, missingTopics: [], sinceMs };
  }

  return onCluster(services, body, async ({ admin, topicPrefix }) => {
    const ends = await readTopicEnds(
      admin,
      body.topics.map((topic) => topicPrefix + topic),
    );
    const offsets = new Map<string, number[]>();
    for (const topic of body.topics) {
      const partitions = ends.get(topicPrefix + topic);
      if (partitions === undefined) continue;
      const timeMs = resumptions.get(topic)?.fromMs ?? (body.startFrom === 'earliest' ? 0 : Infinity);
      offsets.set(topic, await offsetsFrom(admin, topicPrefix + topic, partitions, timeMs));
    }
    const missingTopics = body.topics
      .filter((topic) => !offsets.has(topic))
      .map((topic) => topicPrefix + topic);
    return { offsets, resumptions, missingTopics, sinceMs };
  });
}
