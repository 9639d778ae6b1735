/** One look at the whole pipeline: Kafka's offsets, beside what the shards report. */

import { readLayout } from '../../../shared/database/cluster.ts';
import { hasArchive } from '../../../shared/inquiries/inquiry.ts';
import type { KafkaAdmin } from '../../../shared/kafka/client.ts';
import type { Source } from '../../../shared/model/source.ts';
import { unseal } from '../../../shared/sealing/seal.ts';
import { convertPasswords } from '../../../shared/sealing/secrets.ts';
import { type FeedSigns, noSigns } from '../../../shared/status/feed-signs.ts';
import type { ShardLoad } from '../../../shared/status/status-record.ts';
import { ARCHIVED_GROUP, intakeGroup, topicsOf } from '../../../shared/topics.ts';
import { onCluster } from '../../feeds/sources/cluster.ts';
import { fromKafka } from '../../http/from-kafka.ts';
import type { Services } from '../../sync/services.ts';
import type { SourceProgress } from '../../sync/status/status-board.ts';
import { type Costs, describeCosts } from '../costs/costs.ts';
import { type SubscriberSample, sampleSubscribers } from './sample-subscribers.ts';

export interface LaneSample {
  topic: string;
  partition: number;
  endOffset: number;
  /** As intake last mirrored it, up to 2 seconds ago. */
  nextOffset: number;
}

export interface SourceSample extends SourceProgress {
  id: string;
  serial: number;
  layout: Pick<Source, 'fields' | 'cell' | 'lon' | 'lat'>;
  /** Since the sample before. */
  signs: FeedSigns;
  isPaused: boolean;
  latenessMs: number;
  lanes: LaneSample[];
  /** Why its own cluster gave no offsets. */
  error?: string;
}

export interface ShardSample extends ShardLoad {
  endOffset: number;
  /** Undefined if there is no archive. */
  archivedOffset: number | undefined;
  /** When its checkpoint last moved, or had nothing to do. */
  checkpointedAtMs: number;
  /** The same for its place in the archive. */
  archivedAtMs: number;
}

export interface Sample {
  atMs: number;
  sources: SourceSample[];
  shards: ShardSample[];
  subscribers: SubscriberSample[];
  costs: Costs;
}

interface SourceRow {
  id: string;
  serial: number;
  body: Source;
  startOffsets: [topic: string, offsets: number[]][];
}

const NO_LOAD: ShardLoad = {
  logOffset: 0,
  checkpointedOffset: 0,
  checkpointIntervalMs: 0,
  logDelayMs: 0,
  outboxFill: 0,
  busyShare: 0,
};

export const sum = <Item>(items: readonly Item[], amountOf: (item: Item) => number): number =>
  items.reduce((total, item) => total + amountOf(item), 0);

async function sampleLanes(
  { id, body, startOffsets }: SourceRow,
  admin: KafkaAdmin,
  topicPrefix: string,
): Promise<LaneSample[]> {
  // Asked together, so that all sources' topics share their requests.
  const [offsets, positions] = await Promise.all([
    Promise.all(body.topics.map((topic) => admin.offsetsIfAny(topicPrefix + topic))),
    admin.allGroupOffsets(intakeGroup(id)),
  ]);
  return body.topics.flatMap((topic, index) =>
    offsets[index].map(({ partition, earliestOffset, endOffset }) => {
      const position =
        positions.find((each) => each.topic === topicPrefix + topic && each.partition === partition)
          ?.offset ?? 0;
      const nextOffset = Math.max(
        position,
        earliestOffset,
        new Map(startOffsets).get(topic)?.[partition] ?? 0,
      );
      return { topic, partition, endOffset, nextOffset: Math.min(nextOffset, endOffset) };
    }),
  );
}

async function sampleSource(
  services: Pick<Services, 'log' | 'kafka' | 'status'>,
  row: SourceRow,
  signs = noSigns(),
): Promise<SourceSample> {
  const { id, serial, body } = row;
  const offsets = await onCluster(services, body, ({ admin, topicPrefix }) =>
    sampleLanes(row, admin, topicPrefix),
  ).then(
    (lanes) => ({ lanes }),
    (error: Error) => ({ lanes: [], error: error.message }),
  );
  return {
    id,
    serial,
    layout: { fields: body.fields, cell: body.cell, lon: body.lon, lat: body.lat },
    signs,
    isPaused: body.paused,
    latenessMs: body.latenessSeconds * 1000,
    ...services.status.source(serial),
    ...offsets,
  };
}

async function sampleShards(
  { db, kafka, status }: Pick<Services, 'db' | 'kafka' | 'status'>,
  atMs: number,
  earlier: Sample | undefined,
): Promise<ShardSample[]> {
  const layout = await readLayout(db);
  const { shardLog } = topicsOf(layout);
  const earlierShards = earlier?.shards.length === layout.shardCount ? earlier.shards : [];
  const archived = (await hasArchive(db))
    ? await kafka.admin.groupOffsets(ARCHIVED_GROUP, shardLog)
    : undefined;
  const loads = status.loads(layout.shardCount);
  return (await kafka.admin.offsets(shardLog)).map(({ partition, endOffset }) => {
    const [load, before] = [loads[partition] ?? NO_LOAD, earlierShards.at(partition)];
    const archivedOffset = archived && (archived.get(partition) ?? 0);
    const movedAtMs = (offset: number | undefined, of: 'checkpointed' | 'archived'): number =>
      offset !== undefined && before?.[`${of}Offset`] === offset && offset < before.endOffset
        ? before[`${of}AtMs`]
        : atMs;
    return {
      ...load,
      endOffset,
      archivedOffset,
      checkpointedAtMs: movedAtMs(load.checkpointedOffset, 'checkpointed'),
      archivedAtMs: movedAtMs(archivedOffset, 'archived'),
    };
  });
}

export async function takeSample(
  services: Pick<Services, 'log' | 'db' | 'kafka' | 'status'>,
  earlier: Sample | undefined,
): Promise<Sample> {
  const atMs = Date.now();
  // The first call has a deadline, so that brokers that hang count as down.
  const shards = await fromKafka(services.log, sampleShards(services, atMs, earlier));
  const rows = await services.db.query<SourceRow>(
    'SELECT id, serial, body, start_offsets AS "startOffsets" FROM sources ORDER BY id',
  );
  const signs = services.status.takeSigns();
  const sources = await Promise.all(
    rows.map((row) =>
      sampleSource(services, { ...row, body: convertPasswords(row.body, unseal) }, signs.get(row.serial)),
    ),
  );
  return {
    atMs,
    sources,
    shards,
    subscribers: await sampleSubscribers(services),
    costs: describeCosts(services.status.costs.current()),
  };
}
