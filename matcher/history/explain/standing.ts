/** Where a subject stands against a rule: what is still to happen, and why nothing fires now. */
import type { Decision, Explanation } from '../../../shared/history/answers.ts';
import { isVisitKind, watchedField } from '../../../shared/model/scenario.ts';
import { isoOf } from '../../../shared/time/calendar.ts';
import type { OpenVisit } from '../../core/inspection.ts';
import type { Rule } from '../../core/rules/rule.ts';
import { refusalBy } from './judge-firings.ts';
import type { Trace } from './trace.ts';
import { progressText } from './words.ts';

export interface Standing {
  decision: Decision;
  /** It is newer than any firing before this: a visit or silence that began then, or the last event. */
  sinceMs: number;
  timers: Explanation['timers'];
}

export const visitsIn = ({ subscription }: Rule, { state }: Trace): OpenVisit[] =>
  state.visits.filter(({ fence }) => subscription.body.params.fences?.includes(fence));

function ofVisits(rule: Rule, trace: Trace, lastEventMs: number): Standing {
  const { kind } = rule.scenario;
  const wantedMs = rule.level * 1000;
  const visits = visitsIn(rule, trace).sort((a, b) => a.enteredAtMs - b.enteredAtMs);
  const isDwelling = (visit: OpenVisit): boolean =>
    kind === 'dwell' && visit.enteredAtMs + wantedMs >= (visit.leftAtMs ?? trace.clockMs);
  const timers = visits.flatMap((visit): Standing['timers'] => [
    ...(isDwelling(visit)
      ? [{ kind: 'dwell', fence: visit.fence, dueAt: isoOf(visit.enteredAtMs + wantedMs) } as const]
      : []),
    { kind: 'exit', fence: visit.fence, dueAt: isoOf(visit.endsAtMs) },
  ]);
  const visit = visits.find(isDwelling) ?? visits.at(-1);
  if (visit === undefined) {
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
            message: cell
              ? "the last event's cell is not in the cell table"
              : 'the last event has no position',
          };
    return { decision, timers, sinceMs: lastEventMs };
  }
  const where = `"${visit.fence}"${visit.leftAtMs === undefined ? '' : `, which it left at ${isoOf(visit.leftAtMs)} and may return to until ${isoOf(visit.endsAtMs)}`}`;
  const stayedMs = (visit.leftAtMs ?? trace.clockMs) - visit.enteredAtMs;
  const decision: Decision = isDwelling(visit)
    ? {
        step: 'dwell-not-reached',
        message: `${progressText(stayedMs, wantedMs)} in ${where}`,
        value: Math.floor(stayedMs / 1000),
        wanted: rule.level,
      }
    : kind === 'exit'
      ? { step: 'still-inside', message: `the visit to ${where} has not ended` }
      : {
          step: 'not-in-force',
          message: `the ${kind} in ${where} came before the subscription did, which has no includePresent`,
        };
  // A visit that fired has its firing as the newer word.
  return {
    decision,
    timers,
    sinceMs: isDwelling(visit) || kind === 'exit' ? trace.clockMs : visit.enteredAtMs,
  };
}

function unmetCondition(
  { scenario, level, levelTag }: Rule,
  { state: { last }, tags, clockMs }: Trace,
): Omit<Decision, 'step'> {
  const field = watchedField(scenario);
  const path = field && `event.${field}`;
  if (last === undefined)
    return { message: field ? `no event has had ${path}` : 'no event has reached the scenario', path };
  const { value } = last;
  if (scenario.kind === 'absence')
    return {
      message: `silent for ${progressText(clockMs - last.timeMs, level * 1000)}`,
      value: Math.floor((clockMs - last.timeMs) / 1000),
      wanted: level,
    };
  if (scenario.kind === 'change')
    return { message: `${path} has been ${JSON.stringify(value)} since ${isoOf(last.timeMs)}`, path, value };
  const own = levelTag === null ? 1 : tags[levelTag];
  if (typeof own !== 'number')
    return {
      message: `tags.${levelTag} is missing, so the subject has no value to reach`,
      path: `tags.${levelTag}`,
    };
  const wanted = Number((own * level).toPrecision(15));
  if (scenario.kind === 'total')
    return {
      message: `this ${scenario.period}'s total is ${value}, and it fires on reaching ${wanted}`,
      path: 'total',
      value,
      wanted,
    };
  const direction = scenario.kind === 'threshold' ? scenario.direction : '';
  return {
    message: `${path} is ${value}, and it fires on going ${direction} ${wanted}`,
    path,
    value,
    wanted,
  };
}

export function standingOf(rule: Rule, trace: Trace): Standing {
  const { scenario } = rule;
  const { last } = trace.state;
  const lastEventMs = trace.lastEvent?.time_ms ?? 0;
  if (isVisitKind(scenario.kind)) return ofVisits(rule, trace, lastEventMs);
  const where = 'where' in scenario ? scenario.where : undefined;
  const unseen = refusalBy('scenario-filter', "the scenario's where", where, {
    event: JSON.parse(trace.lastEvent?.fields ?? '{}'),
  });
  const dueMs = scenario.kind === 'absence' && last ? last.timeMs + rule.level * 1000 : -Infinity;
  const timers: Standing['timers'] = dueMs >= trace.clockMs ? [{ kind: 'absence', dueAt: isoOf(dueMs) }] : [];
  const isUnseen = unseen !== undefined && (scenario.kind === 'event' || last === undefined);
  const decision: Decision = isUnseen
    ? unseen
    : scenario.kind === 'event'
      ? { step: 'not-in-force', message: 'the last event came before the subscription did' }
      : { step: 'condition-not-met', ...unmetCondition(rule, trace) };
  return { decision, timers, sinceMs: lastEventMs };
}
