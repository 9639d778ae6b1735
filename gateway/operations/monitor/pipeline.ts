/** The pipeline as two samples show it, and the stage that holds it back. Pure. */
import { z } from 'zod';
import { isoOf } from '../../../shared/time/calendar.ts';
import { findOutsize } from '../costs/outsize.ts';
import { type LaneSample, type Sample, type SourceSample, sum } from './sample.ts';

/** Less than this is what a healthy stage has in hand. */
const SLOW_SECONDS = 5;
const SMALL_BACKLOG = 1000;
const BUSY_SHARE = 0.8;
const FULL_SHARE = 0.5;

const perSecond = z.number().describe('A second');
const STAGES = ['feed', 'intake', 'matching', 'delivery'] as const;

const sourceFigures = z.object({
  id: z.string(),
  state: z.enum(['flowing', 'stalled', 'paused', 'waiting']),
  producedRate: perSecond,
  readRate: perSecond,
  backlog: z.int().describe('Records not read yet'),
  delaySeconds: z.number().nullable().describe('How far its clock is behind the wall clock, while it flows'),
});

export const subscriberFigures = z.object({
  id: z.string(),
  matchedRate: perSecond,
  deliveredRate: perSecond,
  held: z.int(),
  lag: z
    .int()
    .nullable()
    .describe("Records that its topics' best consumer groups have not read. Null with no group"),
  delaySeconds: z.number().nullable().describe("Its slowest source's"),
  sentToday: z.int(),
  dailyLimit: z.int().nullable(),
});

export const pipelineView = z.object({
  at: z.iso.datetime(),
  bottleneck: z
    .object({
      stage: z.enum(STAGES),
      message: z.string(),
      advice: z.string(),
      subscriber: z.string().optional().describe('Whose outsize share is the likely cause'),
    })
    .nullable()
    .describe('Null if every stage keeps up'),
  sources: z.array(sourceFigures),
  matching: z.object({
    shards: z.int(),
    eventRate: perSecond,
    backlog: z.int().describe('Entries of the shard log not applied yet'),
    delaySeconds: z.number().describe("The slowest shard's wait in the log"),
    busyShare: z.number().describe("Of the busiest matcher's thread"),
  }),
  delivery: z.object({
    rate: perSecond,
    held: z.int(),
    queueFill: z.number().describe("The fullest shard's. At 1 Kafka is far behind with its matches"),
  }),
  archive: z.object({ backlog: z.int() }).nullable(),
  subscribers: z.array(subscriberFigures),
});
export type Pipeline = z.infer<typeof pipelineView>;

export const backlogOf = (lanes: readonly LaneSample[]): number =>
  sum(lanes, ({ endOffset, nextOffset }) => endOffset - nextOffset);
export const shardBacklogOf = ({ shards }: Sample): number =>
  sum(shards, ({ endOffset, logOffset }) => Math.max(0, endOffset - logOffset));
export const laneIn = (
  source: SourceSample | undefined,
  { topic, partition }: LaneSample,
): LaneSample | undefined =>
  source?.lanes.find((lane) => lane.topic === topic && lane.partition === partition);

export function delaySecondsOf({ clockMs, stalled, isPaused }: SourceSample, atMs: number): number | null {
  return clockMs === null || stalled || isPaused ? null : Math.max(0, atMs - clockMs) / 1000;
}

/** Shards that have had entries waiting since the earlier sample, and have applied none. */
const stuckShards = (earlier: Sample, now: Sample): number[] =>
  [...now.shards.keys()].filter(
    (index) =>
      // After a resharding, the same index is another shard.
      now.shards.length === earlier.shards.length &&
      now.shards[index].logOffset === earlier.shards[index].logOffset &&
      now.shards[index].logOffset < earlier.shards[index].endOffset,
  );

/** A stage that is slow fills the queues before it, so the last slow one is the cause. */
function bottleneckOf(
  { sources, matching, delivery }: Omit<Pipeline, 'bottleneck'>,
  earlier: Sample,
  now: Sample,
): Pipeline['bottleneck'] {
  const isBusy = matching.busyShare >= BUSY_SHARE;
  const stuck = stuckShards(earlier, now);
  const outsize = findOutsize(now).find(({ resource }) => resource === 'cpu');
  const blame = outsize && {
    subscriber: outsize.subscriber,
    advice: `${outsize.message}. Pause or narrow what costs most, which GET /v1/costs lists, or suspend the subscriber`,
  };
  if (delivery.queueFill >= FULL_SHARE && !isBusy) {
    return {
      stage: 'delivery',
      message: 'Shards are waiting for Kafka to acknowledge their matches',
      advice: "Look at the brokers' disks, network and under-replicated partitions",
      ...blame,
    };
  }
  if (stuck.length > 0) {
    return {
      stage: 'matching',
      message: `Nothing is applying the log of shard ${stuck.join(', ')}`,
      advice: "Start a matcher, or read the matchers' logs for what the shard waits on",
      ...blame,
    };
  }
  if (matching.delaySeconds > SLOW_SECONDS) {
    const advice = isBusy
      ? `Add matchers, one for each core, up to the ${matching.shards} shards. "weir reshard" makes more`
      : 'The matchers have time to spare: look at the brokers, and at the network to them';
    return {
      stage: 'matching',
      message: `Events wait ${Math.round(matching.delaySeconds)} s in the shard log`,
      advice,
      ...blame,
    };
  }
  const flowing = sources.filter(({ state }) => state !== 'paused');
  const [behind] = flowing
    .filter(({ backlog, producedRate }) => backlog > Math.max(SMALL_BACKLOG, producedRate * SLOW_SECONDS))
    .sort((a, b) => b.backlog - a.backlog);
  if (behind) {
    const advice = isBusy
      ? "Add matchers, up to the source's partitions, and then partitions"
      : "The matchers have time to spare: look at the source's brokers, and for one partition that holds the others back";
    return {
      stage: 'intake',
      message: `The source "${behind.id}" has ${behind.backlog} records unread`,
      advice,
      ...blame,
    };
  }
  const late = flowing.find(
    ({ id, delaySeconds }) =>
      (delaySeconds ?? 0) >
      2 * SLOW_SECONDS + (now.sources.find((each) => each.id === id)?.latenessMs ?? 0) / 1000,
  );
  if (!late) return null;
  return {
    stage: 'feed',
    message: `The events of "${late.id}" are ${Math.round(late.delaySeconds ?? 0)} s old when they reach Kafka`,
    advice: "Weir keeps up. Look at what produces them, and at the source's timeZone",
  };
}

export function describePipeline(earlier: Sample, now: Sample): Pipeline {
  const rate = (value: number, before = value): number =>
    Number(((1000 * Math.max(0, value - before)) / Math.max(1, now.atMs - earlier.atMs)).toFixed(2));
  const most = (values: number[]): number => values.reduce((a, b) => Math.max(a, b), 0);
  const sourceBefore = (id: string): SourceSample | undefined =>
    earlier.sources.find((each) => each.id === id);
  const sources = now.sources.map((source): Pipeline['sources'][number] => {
    const rateOf = (offset: 'endOffset' | 'nextOffset'): number =>
      sum(source.lanes, (lane) => rate(lane[offset], laneIn(sourceBefore(source.id), lane)?.[offset]));
    const state = source.isPaused
      ? 'paused'
      : source.clockMs === null
        ? 'waiting'
        : source.stalled
          ? 'stalled'
          : 'flowing';
    return {
      id: source.id,
      state,
      producedRate: rateOf('endOffset'),
      readRate: rateOf('nextOffset'),
      backlog: backlogOf(source.lanes),
      delaySeconds: delaySecondsOf(source, now.atMs),
    };
  });
  const subscribers = now.subscribers.map(
    ({ id, matched, delivered, held, topics, quotas: [daily], sources: used }) => {
      const before = earlier.subscribers.find((each) => each.id === id);
      const lags = topics.flatMap(({ groups }) => groups[0]?.lag ?? []);
      const delays = sources.flatMap((source) =>
        used.includes(source.id) ? (source.delaySeconds ?? []) : [],
      );
      return {
        id,
        matchedRate: rate(matched, before?.matched),
        deliveredRate: rate(delivered, before?.delivered),
        held,
        lag: lags.length > 0 ? sum(lags, Number) : null,
        delaySeconds: delays.length > 0 ? most(delays) : null,
        sentToday: daily.used,
        dailyLimit: daily.limit,
      };
    },
  );
  const { shards } = now;
  const figures = {
    at: isoOf(now.atMs),
    sources,
    matching: {
      shards: shards.length,
      eventRate: sum(now.sources, ({ id, counts }) => rate(counts.events, sourceBefore(id)?.counts.events)),
      backlog: shardBacklogOf(now),
      delaySeconds: most(shards.map(({ logDelayMs }) => logDelayMs)) / 1000,
      busyShare: most(shards.map(({ busyShare }) => busyShare)),
    },
    delivery: {
      rate: sum(subscribers, ({ deliveredRate }) => deliveredRate),
      held: sum(subscribers, ({ held }) => held),
      queueFill: most(shards.map(({ outboxFill }) => outboxFill)),
    },
    archive:
      shards[0].archivedOffset === undefined
        ? null
        : {
            backlog: sum(shards, ({ endOffset, archivedOffset = 0 }) =>
              Math.max(0, endOffset - archivedOffset),
            ),
          },
    subscribers,
  };
  return { ...figures, bottleneck: bottleneckOf(figures, earlier, now) };
}
