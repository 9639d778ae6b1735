/** A match can depend on events long before it. So an archive that begins at one time decides matches from a later one. */

import type { FenceConfig, LiveTagConfig } from '../shared/config/change.ts';
import { dayStartMs, sinceMsOf } from '../shared/live-tags/cut-over.ts';
import type { WindowTag } from '../shared/live-tags/live-tag.ts';
import type { KINDS } from '../shared/model/kinds.ts';
import type { Scenario, ScenarioKind } from '../shared/model/scenario.ts';
import type { Subscription } from '../shared/model/subscription.ts';
import { type Calendar, calendarOf } from '../shared/time/calendar.ts';

export interface Trigger {
  scenario: Scenario;
  params: Subscription['params'];
  fences: readonly FenceConfig[];
  /** The source's. */
  timeZone: string | undefined;
}

/** The longest that a visit or a silence can go on, unseen, before it fires. */
export function longestUnseenMs({ params, fences }: Trigger): number {
  const pauseSeconds = fences.reduce(
    (most, { silenceSeconds, graceSeconds }) => Math.max(most, silenceSeconds + graceSeconds),
    0,
  );
  return 1000 * (pauseSeconds + (params.seconds ?? 0));
}

export function periodStartMs(calendar: Calendar, period: 'day' | 'month', timeMs: number): number {
  let day = calendar.day(timeMs);
  while (calendar[period](dayStartMs(calendar, day - 1)) === calendar[period](timeMs)) day--;
  return dayStartMs(calendar, day);
}

/**
 * The first time at which events from `wholeFromMs` on tell whether the scenario fires. For a change or a threshold
 * that holds only from each subject's second reading.
 */
export function decidableFromMs(trigger: Trigger, wholeFromMs: number): number {
  const { scenario, timeZone } = trigger;
  if (scenario.kind !== 'total') return wholeFromMs + longestUnseenMs(trigger);
  const calendar = calendarOf(timeZone);
  const brokenPeriod = calendar[scenario.period](wholeFromMs - 1);
  let day = calendar.day(wholeFromMs);
  while (calendar[scenario.period](dayStartMs(calendar, day)) <= brokenPeriod) day++;
  return dayStartMs(calendar, day);
}

/** The first time at which a live tag's window needs no event from before `wholeFromMs`. 0 if it never does. */
export function windowWholeFromMs(
  tag: WindowTag,
  history: LiveTagConfig['history'],
  timeZone: string | undefined,
  wholeFromMs: number,
): number {
  if (Math.max(history?.untilMs ?? 0, sinceMsOf(tag)) >= wholeFromMs) return 0;
  const calendar = calendarOf(timeZone);
  return dayStartMs(calendar, calendar.day(wholeFromMs - 1) + tag.days);
}

/** As `KINDS` says. That table loads the filter code, which reconciliation must not share. */
const COMPARES_READINGS: { [Kind in ScenarioKind]: (typeof KINDS)[Kind]['comparesReadings'] } = {
  enter: false,
  dwell: false,
  exit: false,
  event: false,
  change: true,
  threshold: true,
  total: false,
  absence: false,
};

export const comparesReadings = ({ kind }: Scenario): boolean => COMPARES_READINGS[kind];
