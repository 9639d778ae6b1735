/** Over which interval a subscription can be judged, and from what. No event is read for this. */
import { ownedKey } from '../../shared/config/change.ts';
import type { Inquiries, Interval } from '../../shared/inquiries/inquiry.ts';
import { HOUR_MS } from '../../shared/time/calendar.ts';
import type { ShardFollowerState } from '../archive/shard-follower.ts';
import { decidableFromMs } from '../decidable.ts';
import { liveTagsOf } from './expected.ts';
import { seenSql } from './firings.ts';
import { type LeadIn, leadInOf } from './lead-in.ts';
import type { Archived } from './load.ts';
import { UnsupportedError } from './pattern-sql.ts';
import { cooldownMsOf, type RuleVersion, ruleVersionsOf } from './rules.ts';
import type { SourceTables } from './source-tables.ts';
import type { TagFeed } from './tag-feed.ts';
import { startsMsOf } from './versions.ts';

export type Params = Inquiries['reconciliation']['params'];
export type Wanted = Params['subscriptions'][number];

export interface Job {
  params: Params;
  /** From before the wait for deliveries. */
  shardStates: readonly ShardFollowerState[];
}

/** From when the archive has every event, and every match. Undefined if it has all there ever was. */
export interface Gaps {
  eventsFromMs: number | undefined;
  matchesFromMs: number | undefined;
}

export interface Plan extends Interval {
  wanted: Wanted;
  key: string;
  rules: RuleVersion[];
  /** Its matches are computed from here, though judged only from `fromMs`. */
  computedFromMs: number;
  leadIn: LeadIn;
}

/** From when the archive has all that decides the rules' matches, given from when it has every event and match. */
function judgedFromMs(
  rules: readonly RuleVersion[],
  { eventsFromMs, matchesFromMs }: Gaps,
  { versions, timelines, source: { timeZone } }: SourceTables,
): number {
  const limitsMs = rules.flatMap((rule) => {
    const {
      scenario,
      subscription: { subscriber, body },
    } = rule;
    const fences = (body.params.fences ?? []).flatMap((id) =>
      versions.of('fence', ownedKey(subscriber, id)).map(({ value }) => value),
    );
    const trigger = { scenario: scenario.body, params: body.params, fences, timeZone };
    const byEventsMs = eventsFromMs === undefined ? 0 : decidableFromMs(trigger, eventsFromMs);
    // A match that the archive has lost may have begun a cooldown.
    const beganMs = Math.min(...startsMsOf(timelines, rules[0].from));
    return [
      byEventsMs,
      matchesFromMs !== undefined && beganMs < matchesFromMs ? matchesFromMs + cooldownMsOf(rule) : 0,
    ];
  });
  return limitsMs.reduce((latest, each) => Math.max(latest, each), 0);
}

/**
 * A cooldown that runs at `fromMs` is known from the delivered match that began it. One that was held, dropped or left
 * out began it too, so the matches are computed from before all such that are within a cooldown of each other.
 */
function cooldownsKnownFromMs(
  rules: readonly RuleVersion[],
  { stopped = [], undeliveredRuns = [] }: Wanted,
  fromMs: number,
): number {
  const cooldownMs = rules.reduce((longest, rule) => Math.max(longest, cooldownMsOf(rule)), 0);
  if (cooldownMs === 0) return fromMs;
  const uncopied = [...stopped, ...undeliveredRuns.map(([, fromMs, toMs]) => ({ fromMs, toMs }))];
  return uncopied
    .sort((a, b) => b.toMs - a.toMs)
    .reduce((soFar, each) => (each.toMs > soFar - cooldownMs ? Math.min(soFar, each.fromMs) : soFar), fromMs);
}

/** The sources of the live tags that the rules read. */
async function tagFeedsOf(rules: readonly RuleVersion[], tables: SourceTables): Promise<TagFeed[]> {
  const feeds = new Set<TagFeed>();
  for (const rule of rules.filter((each) => tables.wasInForce(each))) {
    for (const version of liveTagsOf(rule, tables).flatMap((tag) => tables.versions.of('live-tag', tag)))
      if (version.from < rule.until && rule.from < version.until) feeds.add(await tables.feedOf(version));
  }
  return [...feeds];
}

/** Before this time, the reader's matches had stopped waiting for the feed in every shard, and so are delivered. */
function decidedUntilMs(
  { serial, source }: TagFeed,
  readerSerial: number,
  { params, shardStates }: Job,
): number {
  // The shards report no clock for a source that has been deleted.
  const reportedMs = params.clocksMs[serial];
  if (serial === readerSerial || source.paused || reportedMs === undefined) return Infinity;
  const untilMs = shardStates.map(({ clocksMs, stalls }) => {
    const clockMs = clocksMs?.[serial] ?? 0;
    if (reportedMs < clockMs) return reportedMs;
    return Math.max(clockMs, stalls?.[serial]?.standstill?.clocksMs[readerSerial] ?? 0);
  });
  return Math.min(...untilMs);
}

/** Rejects with an `UnsupportedError` if it cannot be judged. */
export async function planOf(
  wanted: Wanted,
  sourceId: string,
  { job, gaps, archived }: { job: Job; gaps: Gaps; archived: Archived },
): Promise<Plan> {
  const { tables, subjectsFromMs } = archived;
  const key = ownedKey(wanted.subscriber, wanted.id);
  const rules = ruleVersionsOf(key, sourceId, tables.versions);
  const askedFromMs = job.params.fromMs ?? archived.toMs - job.params.hours * HOUR_MS;
  const earliestMs = Math.max(subjectsFromMs, judgedFromMs(rules, gaps, tables));
  const fromMs = Math.max(askedFromMs, earliestMs);
  if (fromMs >= archived.toMs)
    throw new UnsupportedError(
      'the archive lacks the earlier events or matches that would decide its matches in this interval',
    );
  const feeds = await tagFeedsOf(rules, tables);
  const toMs = Math.min(
    archived.toMs,
    ...feeds.map((feed) => decidedUntilMs(feed, tables.sourceSerial, job)),
  );
  if (fromMs >= toMs)
    throw new UnsupportedError('its matches in this interval still wait for the source of a live tag');
  const computedFromMs = Math.max(earliestMs, cooldownsKnownFromMs(rules, wanted, fromMs));
  const leadIn = await leadInOf(rules, computedFromMs, tables);
  // A `where` that SQL cannot test is refused here, before the loading that it would share with others.
  for (const reader of leadIn.readers) seenSql(reader, tables);
  return { wanted, key, rules, fromMs, toMs, computedFromMs, leadIn };
}

/** Those that need about as many events are judged together, so that one with a long memory costs the others nothing. */
export function groupByReach(plans: readonly Plan[], archived: Interval): Plan[][] {
  const spanMsOf = ({ leadIn }: Plan): number =>
    Math.max(HOUR_MS, archived.toMs - Math.max(leadIn.eventsFromMs, archived.fromMs));
  const groups: Plan[][] = [];
  for (const plan of plans.toSorted((a, b) => spanMsOf(a) - spanMsOf(b))) {
    const open = groups.at(-1);
    if (open && spanMsOf(plan) <= 2 * spanMsOf(open[0])) open.push(plan);
    else groups.push([plan]);
  }
  return groups;
}
