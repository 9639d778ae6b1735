/** The live tags whose values a trace cannot tell, since they depend on something that the archive lacks. */
import type { RuleBook } from '../../matcher/core/rules/rule-book.ts';
import type { Change } from '../../shared/config/change.ts';
import type { Queryable } from '../../shared/database/database.ts';
import type { JsonObject } from '../../shared/json.ts';
import { READING_LIFETIME_MS } from '../../shared/model/lifetimes.ts';
import { eventsWholeFromMs } from '../archive/gaps.ts';
import { windowWholeFromMs } from '../decidable.ts';
import type { Timeline } from '../past-config.ts';
import { appliedMsOf, ruleAt, type SourcedRow } from '../rerun.ts';
import type { StandstillFinder, Timelines } from '../standstills.ts';

export interface TagGrounds {
  book: RuleBook;
  sourceSerial: number;
  timelines: Timelines;
  findStandstill: StandstillFinder;
  /** The subject's. */
  events: readonly SourcedRow[];
  /** By source serial, for those with a gap: from when the archive has every event. */
  wholeFromMs: ReadonlyMap<number, number>;
  /** The numbers of the changes whose history tables are gone. */
  unkeptChanges: ReadonlySet<number>;
}

export async function tagGroundsOf(
  db: Queryable,
  known: Omit<TagGrounds, 'wholeFromMs' | 'unkeptChanges'>,
  substituted: ReadonlySet<Change>,
): Promise<TagGrounds> {
  const wholeFromMs = new Map<number, number>();
  for (const serial of known.timelines.keys()) {
    const gapMs = await eventsWholeFromMs(db, serial);
    if (gapMs !== undefined) wholeFromMs.set(serial, gapMs);
  }
  return { ...known, wholeFromMs, unkeptChanges: new Set([...substituted].map(({ number }) => number)) };
}

/** A live tag as one match met it. */
interface TagInUse {
  /** Of its source. */
  serial: number;
  timeline: Timeline;
  /** The changes that gave it its versions so far, newest first. */
  life: number[];
  /** The one that ended this version, or Infinity. */
  nextChange: number;
  /** The one that put the rule in force. */
  ruleChange: number;
}

/** Whether what a match saw of another source turned on the order of the shard's log, which the archive lacks. */
function isUnsure(
  { sourceSerial, findStandstill, events }: TagGrounds,
  { serial, timeline, life, nextChange, ruleChange }: TagInUse,
  timeMs: number,
): boolean {
  if (serial === sourceSerial) return false;
  const first = findStandstill(serial, timeMs);
  // The source had gone past the match before the rule or the tag came, and a tag keeps its past only from then.
  const hasLaterEvents = events.some((row) => row.source === serial && appliedMsOf(row) >= timeMs);
  if (hasLaterEvents && timeMs <= timeline.startMsOf(Math.max(ruleChange, life[0]))) return true;
  // The tag was edited while the match waited.
  if (timeline.startMsOf(nextChange) < timeMs && (first?.underConfig ?? Infinity) >= nextChange) return true;
  // A late event came at the very clock of an edit, or of a standstill that took in only some.
  const clocksMs = [...life, nextChange].map((change) => timeline.startMsOf(change));
  if (first?.lateEventsSeen === 'some') clocksMs.push(first.clocksMs[serial]);
  return events.some(
    ({ source, late_at_ms: lateAtMs }) =>
      source === serial && lateAtMs !== null && lateAtMs < timeMs && clocksMs.includes(lateAtMs),
  );
}

/** `tags` are the values that the archived events give at that time. */
export function unknownTagsAt(
  grounds: TagGrounds,
  { configNumber, timeMs, tags }: { configNumber: number; timeMs: number; tags: JsonObject },
): string[] {
  const { book, timelines, wholeFromMs, unkeptChanges } = grounds;
  const { 'live-tag': liveTags, source: sources } = book.entities;
  const ruleChange = ruleAt(book, configNumber)?.from ?? 0;
  return [...liveTags.allAt(configNumber)].flatMap(([name, { serial, body, history }]) => {
    const source = sources.at(body.source, configNumber);
    const timeline = source && timelines.get(source.serial);
    if (!source || !timeline) return [];
    const life = [liveTags.changedAt(name, configNumber) ?? 0];
    while (liveTags.at(name, life[life.length - 1] - 1)?.serial === serial)
      life.push(liveTags.changedAt(name, life[life.length - 1] - 1) ?? 0);
    let nextChange = book.latestNumber + 1;
    while ((liveTags.changedAt(name, nextChange - 1) ?? 0) > configNumber)
      nextChange = liveTags.changedAt(name, nextChange - 1) ?? 0;
    if (
      unkeptChanges.has(life[0]) ||
      isUnsure(
        grounds,
        {
          serial: source.serial,
          timeline,
          life,
          nextChange: nextChange > book.latestNumber ? Infinity : nextChange,
          ruleChange,
        },
        timeMs,
      )
    )
      return name;
    const gapMs = wholeFromMs.get(source.serial);
    if (gapMs === undefined || timeline.startMsOf(life[life.length - 1]) >= gapMs) return [];
    const isUnknown =
      body.kind === 'last'
        ? tags[name] === undefined && timeMs < gapMs + READING_LIFETIME_MS
        : timeMs < windowWholeFromMs(body, history, source.body.timeZone, gapMs);
    return isUnknown ? name : [];
  });
}
