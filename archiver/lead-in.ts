/** How far before its first match a rerun must begin, and what the archive lacks of that. */

import type { Rule } from '../matcher/core/rules/rule.ts';
import type { RuleBook } from '../matcher/core/rules/rule-book.ts';
import type { Queryable } from '../shared/database/database.ts';
import { fieldPaths } from '../shared/filter/filter.ts';
import { READING_LIFETIME_MS } from '../shared/model/lifetimes.ts';
import { DAY_MS } from '../shared/time/calendar.ts';
import { eventsWholeFromMs } from './archive/gaps.ts';
import { comparesReadings, longestUnseenMs, type Trigger, windowWholeFromMs } from './decidable.ts';
import { liveSourcesOf } from './rerun.ts';

/** An exit shows the event that began its visit, which may have lasted for any time. */
const readsVisitStart = ({ scenario, filter }: Rule): boolean =>
  scenario.kind === 'exit' && fieldPaths(filter).some(([root]) => root === 'event' || root === 'visit');

/** Whether a match may depend on an event from long before it. */
export function hasLongMemory(rule: Rule, { entities, latestNumber }: RuleBook): boolean {
  const isLastValue = (tag: string): boolean =>
    entities['live-tag'].at(tag, latestNumber)?.body.kind === 'last';
  return comparesReadings(rule.scenario) || readsVisitStart(rule) || rule.tagsRead.some(isLastValue);
}

/** How far back events can still decide a match, or Infinity if there is no telling. */
export function leadInMs(rule: Rule, trigger: Trigger, book: RuleBook): number {
  const { scenario } = rule;
  if (readsVisitStart(rule)) return Infinity;
  // No live tag's window is as long as a reading lasts.
  if (liveSourcesOf(book).length > 0 || comparesReadings(scenario))
    return READING_LIFETIME_MS + longestUnseenMs(trigger);
  return scenario.kind === 'total' ? (scenario.period === 'day' ? 2 : 32) * DAY_MS : longestUnseenMs(trigger);
}

/** What the archive lacks, and from when on that makes no difference. */
export interface Lack {
  wholeFromMs: number;
  harmlessFromMs: number;
  /** What would need the earlier events. */
  needer: string;
}

export async function lacksOfLiveTags(
  rule: Rule,
  { entities, latestNumber }: RuleBook,
  db: Queryable,
): Promise<Lack[]> {
  const lacks: Lack[] = [];
  for (const name of new Set(rule.tagsRead)) {
    const tag = entities['live-tag'].at(name, latestNumber);
    const source = tag && entities.source.at(tag.body.source, latestNumber);
    const wholeFromMs = source && (await eventsWholeFromMs(db, source.serial));
    if (!tag || !source || wholeFromMs === undefined) continue;
    // It goes unnamed, since it may be the scope that reads it.
    const lack = { wholeFromMs, harmlessFromMs: wholeFromMs, needer: 'a live tag that it reads' };
    if (tag.body.kind !== 'last')
      lack.harmlessFromMs = windowWholeFromMs(tag.body, tag.history, source.body.timeZone, wholeFromMs);
    if (lack.harmlessFromMs > 0) lacks.push(lack);
  }
  return lacks;
}
