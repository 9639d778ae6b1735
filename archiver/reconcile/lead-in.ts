/** What is needed from before an interval, so that its verdicts are those that the whole archive would give. */
import { ownedKey } from '../../shared/config/change.ts';
import { calendarOf, DAY_MS } from '../../shared/time/calendar.ts';
import { periodStartMs } from '../decidable.ts';
import { liveTagsOf } from './expected.ts';
import type { RuleVersion } from './rules.ts';
import type { SourceTables } from './source-tables.ts';
import type { TagFeed } from './tag-feed.ts';
import { startsMsOf } from './versions.ts';

export interface LongVisits {
  fenceKey: string;
  /** The longest that a visit goes on after an event. */
  pauseMs: number;
}

/** Each list may repeat itself. */
export interface LeadIn {
  /** Every subject's events are needed from this time on, and so on for the others. */
  eventsFromMs: number;
  matchesFromMs: number;
  feeds: { feed: TagFeed; fromMs: number }[];
  /** These rules need each subject's last reading before that, however old. */
  readers: RuleVersion[];
  /** A visit to these fences that is open when the interval begins is needed from its start. */
  longVisits: LongVisits[];
}

const ALL_MS = 0;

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
      // An announcement tells of subjects who have been silent for any time.
      return { eventsFromMs: mayAnnounce ? ALL_MS : fromMs, readers: [rule] };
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

async function liveTagsLeadIn(
  rule: RuleVersion,
  fromMs: number,
  tables: SourceTables,
): Promise<LeadIn['feeds']> {
  const { subscription } = rule;
  // A tag that its matches only carry is not computed.
  const testing = { ...rule, subscription: { ...subscription, body: { ...subscription.body, tags: [] } } };
  const feeds: LeadIn['feeds'] = [];
  for (const version of liveTagsOf(testing, tables).flatMap((tag) => tables.versions.of('live-tag', tag))) {
    if (!tables.wasInForce(version)) continue;
    const { body } = version.value;
    // One day more, since a day can have 25 hours.
    const tagFromMs = body.kind === 'last' ? ALL_MS : fromMs - (body.days + 1) * DAY_MS;
    feeds.push({ feed: await tables.feedOf(version), fromMs: tagFromMs });
  }
  return feeds;
}

export function joinLeadIns(leadIns: readonly Partial<LeadIn>[], fromMs: number): LeadIn {
  const earliest = (key: 'eventsFromMs' | 'matchesFromMs'): number =>
    leadIns.reduce((soFar, each) => Math.min(soFar, each[key] ?? Infinity), fromMs);
  return {
    eventsFromMs: earliest('eventsFromMs'),
    matchesFromMs: earliest('matchesFromMs'),
    feeds: leadIns.flatMap(({ feeds = [] }) => feeds),
    readers: leadIns.flatMap(({ readers = [] }) => readers),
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
    const { oncePerSubject, cooldownSeconds } = rule.subscription.body;
    parts.push(scenarioLeadIn(rule, fromMs, tables));
    parts.push({ matchesFromMs: oncePerSubject ? ALL_MS : fromMs - 1000 * cooldownSeconds });
    for (const each of await liveTagsLeadIn(rule, fromMs, tables))
      parts.push(
        each.feed.serial === tables.sourceSerial ? { eventsFromMs: each.fromMs } : { feeds: [each] },
      );
  }
  return joinLeadIns(parts, fromMs);
}
