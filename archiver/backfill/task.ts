/** What it takes to make one backfill's matches exactly, and how much of that the archive still has. Pure. */

import type { Match } from '../../matcher/core/match.ts';
import { type Rule, tagsIn } from '../../matcher/core/rules/rule.ts';
import type { Backfill } from '../../shared/backfills/backfill.ts';
import { endsOf } from '../../shared/backfills/stretches.ts';
import { allOf, fieldPaths } from '../../shared/filter/filter.ts';
import { comparesReadings, decidableFromMs, windowWholeFromMs } from '../decidable.ts';
import { leadInMs } from '../lead-in.ts';
import type { Timeline } from '../past-config.ts';
import type { Timelines } from '../standstills.ts';
import type { Past } from './past.ts';

export interface Grounds {
  past: Past;
  timelines: Timelines;
  /** By source serial, for those with a gap: from when the archive has every event. */
  eventsFromMs: ReadonlyMap<number, number>;
  /** From when it has a copy of every delivered match. */
  copiesFromMs: number;
}

export interface Task extends Backfill {
  /** The subscription's id. */
  name: string;
  /** Its matches are followed from this turn on. Those before its stretches count only for the cooldown. */
  judgedFromMs: number;
  /** The longest that it had from then on. */
  cooldownMs: number;
  /** Before this, a match may have begun a cooldown of which the archive knows nothing. */
  unknownPassesBeforeMs: number;
  /** The changes in its life that renamed the subjects, and so ended every cooldown. The oldest first. */
  renamings: { number: number; atMs: number }[];
  /** The earliest event that they depend on. */
  eventsFromMs: number;
  /** The archive cannot tell its matches before this. */
  decidableFromMs: number;
  /** Nor can it tell those that follow from a subject's first archived reading: there may have been an earlier one. */
  lacksReadings: boolean;
  /** Its rule tests such a reading, so a match may be missing at any time with no firing to show it. */
  testsLackedReadings: boolean;
  /** Whether a match is such a one, or comes of a late event or a visit from before the archive begins. */
  isInDoubt(match: Match, isKnown: (tag: string) => boolean): boolean;
}

/** Of the live tags that began before their source's archive does: when the windows are whole, and the last values. */
function lacksOfTags(rule: Rule, grounds: Grounds): { wholeFromMs: number; lastValues: string[] } {
  const { book } = grounds.past;
  const configNumber = Math.min(rule.until - 1, book.latestNumber);
  const lacks = { wholeFromMs: 0, lastValues: [] as string[] };
  for (const name of new Set(rule.tagsRead)) {
    const tag = book.entities['live-tag'].at(name, configNumber);
    const source = tag && book.entities.source.at(tag.body.source, configNumber);
    const gapMs = source && grounds.eventsFromMs.get(source.serial);
    if (!tag || !source || gapMs === undefined) continue;
    const firstChange = grounds.past.firstChangeOfTag(tag.serial);
    if ((grounds.timelines.get(source.serial)?.startMsOf(firstChange) ?? 0) >= gapMs) continue;
    if (tag.body.kind === 'last') lacks.lastValues.push(name);
    else
      lacks.wholeFromMs = Math.max(
        lacks.wholeFromMs,
        windowWholeFromMs(tag.body, tag.history, source.body.timeZone, gapMs),
      );
  }
  return lacks;
}

function testsAnyOf(
  { filter, excluded, levelTag }: Rule,
  lacked: { tags: string[]; previous: boolean },
): boolean {
  const tested = allOf(excluded ? [filter, excluded] : [filter]);
  return (
    [...tagsIn(tested), levelTag].some((tag) => tag !== null && lacked.tags.includes(tag)) ||
    (lacked.previous && fieldPaths(tested).some(([root]) => root === 'previous'))
  );
}

/**
 * `undeliveredFromMs` is the time of the first match that the subscription had and that no topic got. It began a
 * cooldown and left no copy, so from there on the cooldown has to be followed.
 */
export function taskOf(
  backfill: Backfill,
  { id: name, undeliveredFromMs = Infinity }: { id: string; undeliveredFromMs?: number },
  grounds: Grounds,
): Task {
  const { past, copiesFromMs } = grounds;
  const { subscription: serial, sourceSerial } = backfill;
  const timeline = grounds.timelines.get(sourceSerial) as Timeline;
  const [fromMs, toMs] = endsOf(backfill.stretches);
  const rulesSince = (timeMs: number): Rule[] =>
    past
      .rulesOf(serial)
      .filter(({ from, until }) => timeline.startMsOf(from) <= toMs && timeline.startMsOf(until) >= timeMs);
  const rules = rulesSince(fromMs);
  const triggers = rules.map((rule) => past.triggerOf(rule));
  const tags = rules.map((rule) => lacksOfTags(rule, grounds));
  const gapMs = grounds.eventsFromMs.get(sourceSerial);
  const byOwnEventsMs = Math.max(0, ...triggers.map((each) => (gapMs ? decidableFromMs(each, gapMs) : 0)));
  const byEventsMs = Math.max(byOwnEventsMs, ...tags.map(({ wholeFromMs }) => wholeFromMs));

  const longestCooldownMsOf = (some: readonly Rule[]): number =>
    Math.max(0, ...some.map(({ from }) => past.cooldownMsAt(serial, from)));
  const firstNumber = past.rulesOf(serial)[0]?.from ?? Infinity;
  const renamings = past
    .renamingsOf(sourceSerial)
    .flatMap((number) => (number > firstNumber ? { number, atMs: timeline.startMsOf(number) } : []));
  // The copy of a late match does not say on which side of a renaming it was made.
  const renamedAtMs = renamings.findLast(({ atMs }) => atMs > byEventsMs && atMs <= fromMs)?.atMs ?? Infinity;
  const uncopiedFromMs =
    longestCooldownMsOf(rules) > 0 ? Math.min(fromMs, undeliveredFromMs, renamedAtMs) : fromMs;
  const cooldownMs = longestCooldownMsOf(rulesSince(uncopiedFromMs));
  const beganMs = timeline.startMsOf(firstNumber);
  let [judgedFromMs, unknownPassesBeforeMs] = [fromMs, -Infinity];
  if (cooldownMs > 0) {
    const lacksCopies = Math.max(beganMs, uncopiedFromMs - cooldownMs) < copiesFromMs;
    const hasWholeLife = beganMs >= byEventsMs;
    judgedFromMs = Math.max(
      byEventsMs,
      Math.min(uncopiedFromMs, lacksCopies && hasWholeLife ? beganMs : Infinity),
    );
    if (!hasWholeLife && uncopiedFromMs <= byEventsMs) unknownPassesBeforeMs = byEventsMs;
    if (!hasWholeLife && lacksCopies) unknownPassesBeforeMs = Math.max(unknownPassesBeforeMs, copiesFromMs);
  }

  // An exit names its visit's start. Twice the lead-in covers a dwell that a grace puts off.
  const leadsMs = rulesSince(Math.min(fromMs, judgedFromMs)).map((rule) =>
    rule.scenario.kind === 'exit' ? Infinity : 2 * leadInMs(rule, past.triggerOf(rule), past.book),
  );
  const lastValues = tags.flatMap((lacks) => lacks.lastValues);
  const lacksOwnReadings = gapMs !== undefined && rules.some(({ scenario }) => comparesReadings(scenario));
  const sureVisitsFromMs = rules.some(({ scenario }) => scenario.kind === 'exit') ? byOwnEventsMs : 0;
  return {
    ...backfill,
    name,
    judgedFromMs,
    cooldownMs,
    unknownPassesBeforeMs,
    renamings,
    eventsFromMs: judgedFromMs - Math.max(0, ...leadsMs),
    decidableFromMs: byEventsMs,
    lacksReadings: lacksOwnReadings || lastValues.length > 0,
    testsLackedReadings: rules.some((rule) =>
      testsAnyOf(rule, { tags: lastValues, previous: lacksOwnReadings }),
    ),
    isInDoubt: ({ timeMs, data }, isKnown) =>
      timeMs < byEventsMs ||
      (lacksOwnReadings && data.previous === undefined) ||
      (sureVisitsFromMs > 0 && Date.parse(String(data.visit?.enteredAt)) < sureVisitsFromMs) ||
      !lastValues.every(isKnown),
  };
}
