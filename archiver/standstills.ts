/**
 * A match waits for the source of a live tag that it reads, unless that source is stalled or paused. What the source
 * brings afterwards may be older than the match, which still did not see it:
 *
 *     the tag's source     ━━━━━━━┫ stands ┣━━●━━━━━━━━━▶      no match up to ▲ saw ●
 *     the match's source   ━━━━━━━━━━━━━━━━━━━━━━━▲━━━━━▶      ▲ is how far it had come without the other
 */
import type { Change } from '../shared/config/change.ts';
import type { Queryable } from '../shared/database/database.ts';
import type { ShardId } from '../shared/layout.ts';
import { lineageOf } from './archive/positions.ts';
import type { Clocks, Standstill } from './archive/stall-follower.ts';
import type { ConfigSwitch } from './course.ts';
import { selectChanges, Timeline } from './past-config.ts';

/** Of one shard, by source serial. */
export type Timelines = ReadonlyMap<number, Timeline>;

export const clocksOf = (
  timelines: Timelines,
  clockMsOf: (timeline: Timeline, serial: number) => number,
): Clocks =>
  Object.fromEntries([...timelines].map(([serial, timeline]) => [serial, clockMsOf(timeline, serial)]));

/** Where the shard took these changes. Those that took effect at the same clocks are one switch. */
export function switchesOf(changes: readonly Change[], timelines: Timelines): ConfigSwitch[] {
  const lastAt = new Map<string, ConfigSwitch>();
  for (const { number } of changes) {
    const clocksMs = clocksOf(timelines, (each) => each.startMsOf(number));
    lastAt.set(JSON.stringify(clocksMs), { configNumber: number, clocksMs });
  }
  return [...lastAt.values()];
}

/**
 * Those of the sources other than the reader: the stalls that have ended, the pauses, and the stalls that last.
 * While one lasts, the other sources' clocks in it are Infinity.
 */
export function standstillsOf(
  timelines: Timelines,
  readerSerial: number,
  { endedStalls, sourceChanges }: { endedStalls: readonly Standstill[]; sourceChanges: readonly Change[] },
): Standstill[] {
  const endingAt = (sourceSerial: number, underConfig: number, changeNumber: number): Standstill => ({
    sourceSerial,
    underConfig,
    clocksMs: clocksOf(timelines, (timeline, serial) =>
      Math.min(timeline.startMsOf(changeNumber), serial === sourceSerial ? timeline.clockMs : Infinity),
    ),
    lateEventsSeen: timelines.get(sourceSerial)?.startMsOf(changeNumber) === Infinity ? 'all' : 'some',
  });
  const pauses = sourceChanges.flatMap(({ kind, key, number, value }) => {
    if (kind !== 'source' || !value?.body.paused) return [];
    if ((timelines.get(value.serial)?.startMsOf(number) ?? Infinity) === Infinity) return [];
    const next = sourceChanges.find((change) => change.key === key && change.number > number);
    return endingAt(value.serial, number, next?.number ?? Infinity);
  });
  const lasting = [...timelines].flatMap(([serial, { stall }]) => [
    ...(stall.standstill ? [stall.standstill] : []),
    ...(stall.isStalled ? [endingAt(serial, Infinity, Infinity)] : []),
  ]);
  return [...endedStalls, ...pauses, ...lasting].filter(
    ({ sourceSerial }) => sourceSerial !== readerSerial && timelines.has(sourceSerial),
  );
}

export async function loadStandstills(
  db: Queryable,
  shard: ShardId,
  timelines: Timelines,
  readerSerial: number,
): Promise<Standstill[]> {
  const others = [...timelines.keys()].filter((serial) => serial !== readerSerial);
  if (others.length === 0) return [];
  const lineage = lineageOf(shard);
  const endedStalls = await db.query<Standstill>(
    `SELECT source_serial AS "sourceSerial", clocks AS "clocksMs", under_config AS "underConfig",
            late_events_seen AS "lateEventsSeen"
     FROM unnest($1::integer[], $2::integer[]) AS lineage (shard_count, shard)
     JOIN archive_stalls USING (shard_count, shard) WHERE source_serial = ANY($3)`,
    [lineage.map(({ shardCount }) => shardCount), lineage.map(({ index }) => index), others],
  );
  const sourceChanges = await selectChanges(db, { source: true });
  return standstillsOf(timelines, readerSerial, { endedStalls, sourceChanges });
}

/** How one shard read several sources, as the matches of one of them met it. */
export interface Reading {
  timelines: Timelines;
  standstills: Standstill[];
  /** The reader's matches before this time do not wait for the source. */
  awaitedFromMs(sourceSerial: number): number;
}

export async function loadReading(
  db: Queryable,
  shard: ShardId,
  readerSerial: number,
  otherSerials: readonly number[],
): Promise<Reading> {
  const timelines = new Map<number, Timeline>();
  for (const serial of new Set([readerSerial, ...otherSerials]))
    timelines.set(serial, await Timeline.load(db, serial, shard));
  const standstills = await loadStandstills(db, shard, timelines, readerSerial);
  return {
    timelines,
    standstills,
    awaitedFromMs: (serial) =>
      standstills
        .filter(({ sourceSerial }) => sourceSerial === serial)
        .reduce(
          (latest, { clocksMs }) => Math.max(latest, clocksMs[readerSerial] ?? 0),
          timelines.get(serial)?.clockMs ?? 0,
        ),
  };
}

/** Finds the standstill of a source in which the reader's match of some time went on, if it did in any. */
export type StandstillFinder = (sourceSerial: number, timeMs: number) => Standstill | undefined;

export function standstillFinder(standstills: readonly Standstill[], readerSerial: number): StandstillFinder {
  const untilMs = ({ clocksMs }: Standstill): number => clocksMs[readerSerial] ?? 0;
  const bySource = new Map<number, Standstill[]>();
  for (const each of standstills.toSorted(
    (a, b) => untilMs(a) - untilMs(b) || a.underConfig - b.underConfig,
  )) {
    if (!bySource.has(each.sourceSerial)) bySource.set(each.sourceSerial, []);
    bySource.get(each.sourceSerial)?.push(each);
  }
  return (sourceSerial, timeMs) => {
    const inOrder = bySource.get(sourceSerial) ?? [];
    let [low, high] = [0, inOrder.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (untilMs(inOrder[middle]) > timeMs) high = middle;
      else low = middle + 1;
    }
    return inOrder[low];
  };
}
