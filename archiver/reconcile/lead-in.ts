/** What is needed from before an interval, so that its verdicts are those that the whole archive would give. */
import { type LiveTagConfig, ownedKey } from '../../shared/config/change.ts';
import { calendarOf, DAY_MS } from '../../shared/time/calendar.ts';
import { periodStartMs } from '../decidable.ts';
import { liveTagsOf } from './expected.ts';
import { cooldownMsOf, type RuleVersion } from './rules.ts';
import type { SourceTables } from './source-tables.ts';
import type { TagFeed } from './tag-feed.ts';
import { startsMsOf, type Version } from './versions.ts';

export interface LongVisits {
  fenceKey: string;
  /** The longest that a visit goes on after an event. */
  pauseMs: number;
}

/** A live tag that keeps each subject's last value. */
export interface LastValues {
  feed: TagFeed;
  /** The versions that share its values. */
  life: Version<LiveTagConfig>[];
}

/** Each list may repeat itself. */
export interface LeadIn {
  /** Every subject's events are needed from this time on, and so on for the others. */
  eventsFromMs: number;
  matchesFromMs: number;
  feeds: { feed: TagFeed; fromMs: number }[];
  /** These rules need each subject's last reading before that, however old. */
  readers: RuleVersion[];
  /** These need it of subjects with no later event too, since they announce who is beyond a threshold. */
  announcers: RuleVersion[];
  /** Of these, each subject's last value before the interval is needed, however old. */
  lastValues: LastValues[];
  /** A visit to these fences that is open when the interval begins is needed from its start. */
  longVisits: LongVisits[];
}

function mayAnnounceAfter(
  { subscription, activatedBy }: RuleVersion,
  fromMs: number,
  tables: SourceTables,
): boolean {
  const { includePresent, startsAt } = subscription.body;
  const timesMs = [...startsMsOf(tables.timelines, activatedBy), startsAt ? Date.parse(startsAt) : 0];
  return includePresent && Math.max(...timesMs) >= fromMs;
}

function fencesOf({ subscription }: RuleVersion, { versions }: SourceTables): LongVisits[] {
  return (subscription.body.params.fences ?? []).map((id) => {
    const fenceKey = ownedKey(subscription.subscriber, id);
    const longest = (key: 'silenceSeconds' | 'graceSeconds'): number =>
      versions.of('fence', fenceKey).reduce((most, { value }) => Math.max(most, value[key]), 0);
    const pauseMs = 1000 * (longest('silenceSeconds') + longest('graceSeconds'));
    return { fenceKey, pauseMs };
  });
}

function scenarioLeadIn(
  rule: RuleVersion,
  fromMs: number,
  tables: SourceTables,
): Pick<LeadIn, 'eventsFromMs'> & Partial<LeadIn> {
  const scenario = rule.scenario.body;
  const waitMs = 1000 * (rule.subscription.body.params.seconds ?? 0);
  const mayAnnounce = mayAnnounceAfter(rule, fromMs, tables);
  switch (scenario.kind) {
    case 'event':
      return { eventsFromMs: fromMs };
    case 'absence':
      return { eventsFromMs: fromMs - waitMs };
    case 'total':
      return { eventsFromMs: periodStartMs(calendarOf(tables.source.timeZone), scenario.period, fromMs) };
    case 'change':
      return { eventsFromMs: fromMs, readers: [rule] };
    case 'threshold':
      return { eventsFromMs: fromMs, readers: [rule], announcers: mayAnnounce ? [rule] : [] };
    case 'enter':
    case 'dwell':
    case 'exit': {
      const fences = fencesOf(rule, tables);
      // A visit that seems to begin in the first pause may be an older one, and a dwell can fire a pause after it is due.
      const eventsFromMs = fromMs - waitMs - 2 * Math.max(0, ...fences.map(({ pauseMs }) => pauseMs));
      return { eventsFromMs, longVisits: scenario.kind === 'exit' || mayAnnounce ? fences : [] };
    }
  }
}

/**
 * Every match from `fromMs` on saw the feed's events before this time, if they came on time. It is earlier than `fromMs`
 * where the feed stood still, or was behind at a renaming.
 */
function seenBeforeMsOf(feed: TagFeed, fromMs: number, { sourceSerial, timelines }: SourceTables): number {
  const stoodAtMs = feed.standstills
    .flat()
    .flatMap(({ clocksMs }) => (clocksMs[sourceSerial] > fromMs ? (clocksMs[feed.serial] ?? 0) : []));
  const renamedAtMs = feed.renamedBy.flatMap((change) =>
    Math.max(...startsMsOf(timelines, change)) > fromMs ? startsMsOf(feed.timelines, change) : [],
  );
  return [...stoodAtMs, ...renamedAtMs].reduce((least, each) => Math.min(least, each), fromMs);
}

async function liveTagsLeadIn(
  rule: RuleVersion,
  fromMs: number,
  tables: SourceTables,
): Promise<Partial<LeadIn>[]> {
  const { subscription } = rule;
  // A tag that its matches only carry is not computed.
  const testing = { ...rule, subscription: { ...subscription, body: { ...subscription.body, tags: [] } } };
  const parts: Partial<LeadIn>[] = [];
  for (const version of liveTagsOf(testing, tables).flatMap((tag) => tables.versions.of('live-tag', tag))) {
    if (!tables.wasInForce(version)) continue;
    const { body, serial } = version.value;
    const feed = await tables.feedOf(version);
    // One day more, since a day can have 25 hours.
    const tagFromMs =
      body.kind === 'last' ? seenBeforeMsOf(feed, fromMs, tables) : fromMs - (body.days + 1) * DAY_MS;
    parts.push(
      feed.serial === tables.sourceSerial
        ? { eventsFromMs: tagFromMs }
        : { feeds: [{ feed, fromMs: tagFromMs }] },
    );
    if (body.kind !== 'last' || Math.max(...startsMsOf(tables.timelines, version.until)) <= fromMs) continue;
    const life = tables.versions.of('live-tag', version.key).filter(({ value }) => value.serial === serial);
    parts.push({ lastValues: [{ feed, life }] });
  }
  return parts;
}

export function joinLeadIns(leadIns: readonly Partial<LeadIn>[], fromMs: number): LeadIn {
  const earliest = (key: 'eventsFromMs' | 'matchesFromMs'): number =>
    leadIns.reduce((soFar, each) => Math.min(soFar, each[key] ?? Infinity), fromMs);
  return {
    eventsFromMs: earliest('eventsFromMs'),
    matchesFromMs: earliest('matchesFromMs'),
    feeds: leadIns.flatMap(({ feeds = [] }) => feeds),
    readers: leadIns.flatMap(({ readers = [] }) => readers),
    announcers: leadIns.flatMap(({ announcers = [] }) => announcers),
    lastValues: leadIns.flatMap(({ lastValues = [] }) => lastValues),
    longVisits: leadIns.flatMap(({ longVisits = [] }) => longVisits),
  };
}

/** For one subscription's versions, judged from `fromMs` on. */
export async function leadInOf(
  rules: readonly RuleVersion[],
  fromMs: number,
  tables: SourceTables,
): Promise<LeadIn> {
  const parts: Partial<LeadIn>[] = [];
  for (const rule of rules.filter((each) => tables.wasInForce(each))) {
    parts.push(scenarioLeadIn(rule, fromMs, tables));
    parts.push({ matchesFromMs: Math.max(0, fromMs - cooldownMsOf(rule)) });
    parts.push(...(await liveTagsLeadIn(rule, fromMs, tables)));
  }
  return joinLeadIns(parts, fromMs);
}
