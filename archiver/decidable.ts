/** A match can depend on events long before it. So an archive that begins at one time decides matches from a later one. */
import type { FenceConfig } from '../shared/config/change.ts';
import { dayStartMs } from '../shared/live-tags/cut-over.ts';
import type { Scenario } from '../shared/model/scenario.ts';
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

/** Whether it compares each reading with the one before, however old that is. */
export const comparesReadings = ({ kind }: Scenario): boolean => kind === 'change' || kind === 'threshold';
