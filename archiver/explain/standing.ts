/** Where a subject stands against a rule: what is still to happen, and why nothing fires now. */

import type { Inspection, OpenVisit } from '../../matcher/core/inspection.ts';
import { roundOff } from '../../matcher/core/round-off.ts';
import type { Rule } from '../../matcher/core/rules/rule.ts';
import type { Decision, Explanation } from '../../shared/inquiries/answers.ts';
import { type ScenarioKind, watchedField } from '../../shared/model/scenario.ts';
import { calendarOf, isoOf } from '../../shared/time/calendar.ts';
import { decidableFromMs, periodStartMs } from '../decidable.ts';
import { appliedMsOf, triggerOf } from '../rerun.ts';
import { missedBy } from './in-force.ts';
import { refusalBy } from './judge-firings.ts';
import type { Trace } from './trace.ts';
import { progressText } from './words.ts';

export interface Standing {
  /** What to say, unless the scenario has fired from `sinceMs` on. Then what became of that firing is the answer. */
  decision: Decision;
  sinceMs: number;
  /** Set if only a firing in this fence counts. */
  fence?: string;
  timers: Explanation['timers'];
}

type Verdict = Omit<Standing, 'timers'>;

export const visitsIn = ({ subscription }: Rule, { visits }: Inspection): OpenVisit[] =>
  visits.filter(({ fence }) => subscription.body.params.fences?.includes(fence));

const unmet = (message: string, compared: Omit<Decision, 'step' | 'message'> = {}): Decision => ({
  step: 'condition-not-met',
  message,
  ...compared,
});

/** A late event met the rules of when it arrived. */
function appliedMsAt({ moments }: Trace, eventMs: number): number {
  return moments.find(({ newestEventMs }) => newestEventMs === eventMs)?.appliedMs ?? eventMs;
}

/** When the subject's last visit to one of the rule's fences ended, if it has none open. */
function lastExit(rule: Rule, { moments }: Trace): { fence: string; timeMs: number } | undefined {
  const index = moments.findLastIndex(({ state }) => visitsIn(rule, state).length > 0);
  if (index < 0) return undefined;
  const [{ fence, endsAtMs }] = visitsIn(rule, moments[index].state).sort((a, b) => b.endsAtMs - a.endsAtMs);
  return { fence, timeMs: Math.min(endsAtMs, moments[index + 1]?.appliedMs ?? Infinity) };
}

function withNoVisit(rule: Rule, trace: Trace, lastEventMs: number): Verdict {
  const exit = rule.scenario.kind === 'exit' ? lastExit(rule, trace) : undefined;
  const missed =
    exit && exit.timeMs >= lastEventMs && exit.timeMs < trace.clockMs
      ? missedBy(rule, trace, `the exit from "${exit.fence}"`, exit.timeMs)
      : undefined;
  const { cell, lon } = trace.lastEvent ?? {};
  const fences = rule.subscription.body.params.fences;
  const decision: Decision =
    typeof lon === 'number' || trace.isLastCellKnown
      ? {
          step: 'outside-fence',
          message: `the subject is outside ${fences?.length === 1 ? `the fence "${fences[0]}"` : 'its fences'}, or has been silent too long`,
          wanted: fences,
        }
      : {
          step: 'no-position',
          message: cell ? "the last event's cell is not in the cell table" : 'the last event has no position',
        };
  return { decision: missed ?? decision, sinceMs: lastEventMs };
}

function ofVisits(rule: Rule, trace: Trace, lastEventMs: number): Standing {
  const { kind } = rule.scenario;
  const wantedMs = rule.level * 1000;
  const visits = visitsIn(rule, trace.state).sort((a, b) => a.enteredAtMs - b.enteredAtMs);
  const isDwelling = (visit: OpenVisit): boolean =>
    kind === 'dwell' &&
    visit.enteredAtMs + wantedMs >= (visit.leftAtMs === undefined ? trace.clockMs : visit.leftAtMs + 1);
  const timers = visits.flatMap((visit): Standing['timers'] => [
    ...(isDwelling(visit)
      ? [{ kind: 'dwell', fence: visit.fence, dueAt: isoOf(visit.enteredAtMs + wantedMs) } as const]
      : []),
    { kind: 'exit', fence: visit.fence, dueAt: isoOf(visit.endsAtMs) },
  ]);

  const visit = visits.find(isDwelling) ?? visits.at(-1);
  if (visit === undefined) return { ...withNoVisit(rule, trace, lastEventMs), timers };
  const { fence, enteredAtMs, leftAtMs } = visit;
  const where = `"${fence}"${leftAtMs === undefined ? '' : `, which it left at ${isoOf(leftAtMs)} and may return to until ${isoOf(visit.endsAtMs)}`}`;
  if (kind === 'exit') {
    const decision: Decision = { step: 'still-inside', message: `the visit to ${where} has not ended` };
    return { decision, timers, sinceMs: Infinity };
  }
  if (isDwelling(visit)) {
    const stayedMs = (leftAtMs ?? trace.clockMs) - enteredAtMs;
    const decision: Decision = {
      step: 'dwell-not-reached',
      message: `${progressText(stayedMs, wantedMs)} in ${where}`,
      value: Math.floor(stayedMs / 1000),
      wanted: rule.level,
    };
    // The dwell may have fired before a late event told that the subject had left.
    return { decision, timers, fence, sinceMs: leftAtMs ?? Infinity };
  }
  const firedMs = Math.max(appliedMsAt(trace, enteredAtMs), enteredAtMs + wantedMs);
  const decision = missedBy(
    rule,
    trace,
    `the ${kind === 'enter' ? 'entry into' : 'dwell in'} "${fence}"`,
    firedMs,
  ) ?? {
    step: 'not-in-force',
    message: `the subject was in "${fence}" already when the fence came into use, or it or the cell table changed, and the subscription had no includePresent`,
  };
  return { decision, timers, fence, sinceMs: enteredAtMs };
}

/** A threshold or a total: either its value is short of the rule's, or it went past it at some event. */
function ofLevel(rule: Rule, trace: Trace, last: Last, lastEventMs: number): Verdict {
  const value = Number(last.value);
  const { scenario, level, levelTag } = rule;
  if (levelTag !== null && trace.unknownTags.includes(levelTag)) {
    const message = `the value to reach comes from tags.${levelTag}, which the archive cannot tell`;
    return { decision: { step: 'archive-incomplete', message }, sinceMs: lastEventMs };
  }
  const own = levelTag === null ? 1 : trace.tags[levelTag];
  if (typeof own !== 'number') {
    const path = `tags.${levelTag}`;
    return {
      decision: unmet(`${path} is missing, so the subject has no value to reach`, { path }),
      sinceMs: lastEventMs,
    };
  }
  const wanted = roundOff(own * level);
  const [path, has, crossing] =
    scenario.kind === 'total'
      ? ['total', `this ${scenario.period}'s total is ${value}`, `reaching ${wanted}`]
      : [
          `event.${watchedField(scenario)}`,
          `event.${watchedField(scenario)} is ${value}`,
          `going ${'direction' in scenario && scenario.direction} ${wanted}`,
        ];
  const isPast = (reading: unknown): boolean => {
    if (typeof reading !== 'number') return false;
    if (scenario.kind !== 'threshold') return reading >= wanted;
    return scenario.direction === 'above' ? reading > wanted : reading < wanted;
  };
  const compared = { path, value, wanted };
  if (!isPast(value))
    return { decision: unmet(`${has}, and it fires on ${crossing}`, compared), sinceMs: lastEventMs };

  const periodOf = (timeMs: number): number =>
    scenario.kind === 'total' ? calendarOf(trace.source.timeZone)[scenario.period](timeMs) : 0;
  const lastShort = trace.moments.findLastIndex(
    ({ appliedMs, state }) =>
      !isPast(state.last?.value) || periodOf(appliedMs) !== periodOf(trace.clockMs - 1),
  );
  const crossed = trace.moments.at(lastShort + 1);
  const missed = crossed && missedBy(rule, trace, `${has}, but its ${crossing}`, crossed.appliedMs);
  return {
    decision:
      missed ??
      unmet(`${has}, and it fires only on ${crossing}, which no event has done under this value`, compared),
    sinceMs: crossed?.oldestEventMs ?? lastEventMs,
  };
}

type Last = NonNullable<Inspection['last']>;

function ofAbsence(rule: Rule, trace: Trace, { timeMs }: Last): Verdict {
  const [{ level }, { clockMs }] = [rule, trace];
  const dueMs = timeMs + level * 1000;
  const missed =
    dueMs < clockMs
      ? (missedBy(rule, trace, 'the absence', dueMs) ?? {
          step: 'scenario-filter' as const,
          message:
            "the event before the silence does not pass the scenario's where, as it has been edited since",
        })
      : undefined;
  const compared = { value: Math.floor((clockMs - timeMs) / 1000), wanted: level };
  return {
    decision: missed ?? unmet(`silent for ${progressText(clockMs - timeMs, level * 1000)}`, compared),
    sinceMs: timeMs + 1,
  };
}

function ofChange(rule: Rule, trace: Trace, { value, timeMs }: Last, lastEventMs: number): Verdict {
  const [{ scenario }, { moments }] = [rule, trace];
  const path = `event.${watchedField(scenario)}`;
  const wasFirst = moments.every(({ state: { last } }) => (last?.timeMs ?? timeMs) === timeMs);
  const missed =
    timeMs === lastEventMs && (('fireOnFirst' in scenario && scenario.fireOnFirst) || !wasFirst)
      ? missedBy(rule, trace, `the change of ${path} to ${JSON.stringify(value)}`, appliedMsAt(trace, timeMs))
      : undefined;
  const since = wasFirst ? 'its first reading, at ' : '';
  return {
    decision:
      missed ??
      unmet(`${path} has been ${JSON.stringify(value)} since ${since}${isoOf(timeMs)}`, { path, value }),
    sinceMs: lastEventMs,
  };
}

/** Undefined if the last event passes the scenario's `where`. */
function unseenBy({ scenario }: Rule, { lastEvent }: Trace): Decision | undefined {
  const where = 'where' in scenario ? scenario.where : undefined;
  return refusalBy('scenario-filter', "the scenario's where", where, {
    event: JSON.parse(lastEvent?.fields ?? '{}'),
  });
}

function ofEveryEvent(rule: Rule, trace: Trace, lastEventMs: number): Standing {
  const { lastEvent } = trace;
  const decision = unseenBy(rule, trace) ??
    missedBy(rule, trace, 'the last event', lastEvent ? appliedMsOf(lastEvent) : 0) ?? {
      step: 'not-in-force',
      message: 'the subscription was not in force at the last event',
    };
  return { decision, timers: [], sinceMs: lastEventMs };
}

type StandingOf = (rule: Rule, trace: Trace, lastEventMs: number) => Standing;

/** For a kind that remembers something of each subject, and has nothing to say until it does. */
function ofRemembered(
  judge: (rule: Rule, trace: Trace, last: Last, lastEventMs: number) => Verdict,
): StandingOf {
  return (rule, trace, lastEventMs) => {
    const { last } = trace.state;
    if (last === undefined) {
      const field = watchedField(rule.scenario);
      const path = field && `event.${field}`;
      const message = field ? `no event has had ${path}` : 'no event has reached the scenario';
      const decision = unseenBy(rule, trace) ?? unmet(`${message} since the scenario was made`, { path });
      return { decision, timers: [], sinceMs: lastEventMs };
    }
    const dueMs = rule.scenario.kind === 'absence' ? last.timeMs + rule.level * 1000 : -Infinity;
    const timers: Standing['timers'] =
      dueMs >= trace.clockMs ? [{ kind: 'absence', dueAt: isoOf(dueMs) }] : [];
    return { ...judge(rule, trace, last, lastEventMs), timers };
  };
}

const STANDING_OF_KIND: Record<ScenarioKind, StandingOf> = {
  enter: ofVisits,
  dwell: ofVisits,
  exit: ofVisits,
  event: ofEveryEvent,
  change: ofRemembered(ofChange),
  threshold: ofRemembered(ofLevel),
  total: ofRemembered(ofLevel),
  absence: ofRemembered(ofAbsence),
};

export function standingOf(rule: Rule, trace: Trace): Standing {
  const lastEventMs = trace.lastEvent?.time_ms ?? 0;
  const standing = STANDING_OF_KIND[rule.scenario.kind](rule, trace, lastEventMs);
  const { wholeFromMs, clockMs } = trace;
  const isCounted = rule.scenario.kind === 'total' || standing.decision.step === 'dwell-not-reached';
  if (
    !isCounted ||
    wholeFromMs === undefined ||
    clockMs > decidableFromMs(triggerOf(rule, trace.book), wholeFromMs)
  )
    return standing;
  // The sum or the stay began before the archive does. A match of the same period still tells all that matters.
  const message = `the archive is whole only from ${isoOf(wholeFromMs)}. By its events alone, ${standing.decision.message}`;
  const { scenario } = rule;
  const sinceMs =
    scenario.kind === 'total'
      ? periodStartMs(calendarOf(trace.source.timeZone), scenario.period, clockMs - 1)
      : standing.sinceMs;
  return { ...standing, sinceMs, decision: { step: 'archive-incomplete', message } };
}
