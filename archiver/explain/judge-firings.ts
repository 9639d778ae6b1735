/** What became of each firing: the first step that held it back, with the values compared. */

import { extraLatenessMs } from '../../matcher/core/across/ties.ts';
import { audiencePatterns } from '../../matcher/core/rules/audiences.ts';
import { compilePatterns, type Rule } from '../../matcher/core/rules/rule.ts';
import type { RuleBook } from '../../matcher/core/rules/rule-book.ts';
import { ownedKey } from '../../shared/config/change.ts';
import { passes } from '../../shared/filter/evaluate.ts';
import type { Condition, Expression } from '../../shared/filter/filter.ts';
import type { Decision } from '../../shared/inquiries/answers.ts';
import type { JsonObject } from '../../shared/json.ts';
import { READING_LIFETIME_MS } from '../../shared/model/lifetimes.ts';
import { isoOf } from '../../shared/time/calendar.ts';
import type { MatchRow } from '../archive/tables.ts';
import { comparesReadings, decidableFromMs } from '../decidable.ts';
import { ruleAt, triggerOf } from '../rerun.ts';
import { runsOf } from './runs.ts';
import type { Firing, Trace } from './trace.ts';
import { durationText } from './words.ts';

function firstFailing(expression: Expression, document: JsonObject): Condition {
  if (expression.kind === 'field') return expression;
  const failing = expression.parts.find((part) => !passes({ patterns: [part] }, document));
  return firstFailing(failing ?? expression.parts[0], document);
}

function valueAt(value: unknown, path: readonly (string | number)[]): unknown {
  if (path.length === 0 || typeof value !== 'object' || value === null)
    return path.length === 0 ? value : undefined;
  if (Array.isArray(value) && typeof path[0] === 'string') {
    const found = value.flatMap((item) => valueAt(item, path) ?? []);
    return found.length > 0 ? found : undefined;
  }
  // A key may itself hold dots.
  for (let length = 1; length <= path.length; length++) {
    const key = path.slice(0, length).join('.');
    if (Object.hasOwn(value, key))
      return valueAt((value as Record<string, unknown>)[key], path.slice(length));
  }
  return undefined;
}

/** Undefined if the document passes. */
export function refusalBy(
  step: Decision['step'],
  whose: string,
  pattern: JsonObject | undefined,
  document: JsonObject,
): Decision | undefined {
  const filter = compilePatterns(pattern);
  if (passes(filter, document)) return undefined;
  const condition = firstFailing(filter.patterns[0], document);
  const [path, value, wanted] = [
    condition.path.join('.'),
    valueAt(document, condition.path),
    valueAt(pattern, condition.at),
  ];
  const has =
    value === undefined ? 'is missing' : `is ${typeof value === 'string' ? value : JSON.stringify(value)}`;
  return {
    step,
    message: `${path} ${has}, and ${whose} asks for ${JSON.stringify(wanted)}`,
    path,
    value,
    wanted,
  };
}

function hindranceTo(firing: Firing, rule: Rule, book: RuleBook): Decision | undefined {
  const { configNumber, subscriber, timeMs } = firing;
  const { body } = rule.subscription;
  const document: JsonObject = JSON.parse(JSON.stringify(firing.data));
  const scope = book.entities.subscriber.at(subscriber, configNumber)?.grants.scope;
  const { required = [] } =
    audiencePatterns({ ...rule.subscription, body: { ...body, excludeAudience: undefined } }, (key) =>
      book.entities.audience.at(key, configNumber),
    ) ?? {};
  const isExcluded = (id: string): boolean => {
    const [pattern] =
      audiencePatterns(
        { ...rule.subscription, body: { ...body, audience: id, excludeAudience: undefined } },
        () => book.entities.audience.at(ownedKey(subscriber, id), configNumber),
      )?.required ?? [];
    return passes(compilePatterns(pattern), document);
  };
  const { startsAt, endsAt, schedule } = body;
  // Those that a subscriber must not learn of come first, so that it is never told of a later one instead.
  if (firing.hasOptedOut && !rule.isOptOutExempt)
    return { step: 'opted-out', message: 'the subject has opted out' };
  return (
    refusalBy('scope', "the subscriber's scope", scope, document) ??
    refusalBy('scenario-filter', "the scenario's filter", rule.scenario.filter, document) ??
    (rule.isOpenAt(timeMs)
      ? undefined
      : {
          step: 'outside-times',
          message: `${isoOf(timeMs)} is outside its times`,
          value: isoOf(timeMs),
          wanted: { startsAt, endsAt, schedule },
        }) ??
    refusalBy('filter', 'the filter', body.filter, document) ??
    (passes(compilePatterns(...required), document)
      ? undefined
      : { step: 'audience', message: `the subject is not in the audience "${body.audience}"` }) ??
    (body.excludeAudience !== undefined && isExcluded(body.excludeAudience)
      ? { step: 'audience', message: `the subject is in the excluded audience "${body.excludeAudience}"` }
      : undefined)
  );
}

/** One time that the scenario fired for the subject, and what became of it. */
export interface Outcome {
  timeMs: number;
  fence: string | undefined;
  configNumber: number;
  /** What filters saw. Undefined for a delivered match that the archived events do not make again. */
  document: JsonObject | undefined;
  /** Those that the rule read, as the match saw them. */
  tags: JsonObject;
  /** The live tags that it read, and that the archive cannot tell. */
  unknownTags: string[];
  /** Whether the subscriber's scope or an opt-out may have kept it out. */
  isWithheld: boolean;
  decision: Decision;
}

/** A list's hidden tag starts with a space. */
export function tagsShown(
  { tagsRead }: Rule,
  values: JsonObject,
  unknownTags: readonly string[],
): JsonObject {
  const isShown = (tag: string): boolean =>
    tagsRead.includes(tag) && !tag.startsWith(' ') && !unknownTags.includes(tag);
  return Object.fromEntries(Object.entries(values).filter(([tag]) => isShown(tag)));
}

const tagsCarriedBy = (copy: MatchRow | undefined): JsonObject => JSON.parse(copy?.data ?? '{}').tags ?? {};

/** Whether a verdict on a firing may have gone the other way, had the archive known these live tags. */
function turnsOn(unknownTags: readonly string[], hindrance: Decision | undefined): boolean {
  if (unknownTags.length === 0) return false;
  return (
    hindrance === undefined ||
    hindrance.step === 'audience' ||
    unknownTags.some((tag) => hindrance.path === `tags.${tag}`)
  );
}

const deliveredAs = ({ id, time_ms, topic, delivered_at_ms }: MatchRow): Decision => ({
  step: 'delivered',
  message: `it matched at ${isoOf(time_ms)}, and reached ${topic} at ${isoOf(delivered_at_ms)}`,
  matchId: id,
});

function inCooldown({ cooldownMs }: Rule, lastPassedMs: number): Decision {
  const limit =
    cooldownMs === Infinity ? 'it matches each subject once' : `its cooldown is ${durationText(cooldownMs)}`;
  return {
    step: 'cooldown',
    message: `the subject matched at ${isoOf(lastPassedMs)}, and ${limit}`,
    value: isoOf(lastPassedMs),
  };
}

/** Whether the matcher, which had the earlier events too, may not have matched at all. */
function isInDoubt(
  { timeMs, data }: Firing,
  rule: Rule,
  { book, wholeFromMs, configNumberAt }: Trace,
): boolean {
  if (wholeFromMs === undefined) return false;
  if (comparesReadings(rule.scenario) && data.previous === undefined)
    return timeMs < wholeFromMs + READING_LIFETIME_MS;
  const ranBefore = ruleAt(book, configNumberAt(wholeFromMs - 1)) !== undefined;
  return timeMs < decidableFromMs(triggerOf(rule, book), wholeFromMs) + (ranBefore ? rule.cooldownMs : 0);
}

function undelivered(firing: Firing, rule: Rule, trace: Trace, matchesFromMs = 0): Decision {
  const time = isoOf(firing.timeMs);
  if (firing.timeMs < matchesFromMs)
    return {
      step: 'archive-incomplete',
      message: `it matched at ${time}, and the archive has what was delivered only from ${isoOf(matchesFromMs)}`,
    };
  if (isInDoubt(firing, rule, trace))
    return {
      step: 'archive-incomplete',
      message: `nothing was delivered for ${time}. Whether it should have been depends on events that the archive lacks`,
    };
  const { maxHoldSeconds } = rule.subscription.body;
  const expiryMs =
    firing.timeMs +
    (rule.lifetimeMs ?? Infinity) +
    extraLatenessMs(rule, { book: trace.book, number: firing.configNumber });
  return Date.now() > expiryMs
    ? {
        step: 'not-delivered',
        message: `it matched at ${time}, and expired undelivered at ${isoOf(expiryMs)}`,
        path: 'maxHoldSeconds',
        wanted: maxHoldSeconds,
      }
    : { step: 'not-delivered', message: `it matched at ${time}, and has not been delivered` };
}

/** As cooldowns met them: as they were made, and those of one instant in order of fence. */
function inJudgedOrder(firings: readonly Firing[]): Firing[] {
  const fenceOf = ({ data }: Firing): string => data.fence ?? '';
  return runsOf(firings, ({ timeMs }) => timeMs).flatMap(([, instant]) =>
    instant.sort((a, b) => Number(fenceOf(a) > fenceOf(b)) - Number(fenceOf(a) < fenceOf(b))),
  );
}

/**
 * In order of time. `delivered` is the archive's copy of what the subscription sent about the subject, by time and
 * fence, and whole from `matchesFromMs`. It has the last word: the events may be incomplete, or the tags of the time gone.
 */
export function judgeFirings(
  trace: Trace,
  delivered: readonly MatchRow[],
  matchesFromMs?: number,
): Outcome[] {
  const { book } = trace;
  const firings = inJudgedOrder(trace.firings).flatMap((firing) => {
    const rule = ruleAt(book, firing.configNumber);
    if (rule?.subscription.body.scenario !== trace.scenario) return [];
    return { firing, rule, hindrance: hindranceTo(firing, rule, book) };
  });
  // Of several firings at one instant, a copy belongs to one that nothing hindered, if there is one.
  const unclaimed = new Map(runsOf(delivered, ({ time_ms, fence }) => `${time_ms}/${fence ?? ''}`));
  const copies = new Map(
    firings
      .toSorted((a, b) => Number(a.hindrance !== undefined) - Number(b.hindrance !== undefined))
      .map(({ firing }) => [firing, unclaimed.get(`${firing.timeMs}/${firing.data.fence ?? ''}`)?.shift()]),
  );
  const unexplained = [...unclaimed.values()].flat().map(
    (row): Outcome => ({
      timeMs: row.time_ms,
      fence: row.fence ?? undefined,
      configNumber: trace.configNumberAt(row.time_ms),
      document: undefined,
      tags: tagsCarriedBy(row),
      unknownTags: [],
      isWithheld: false,
      decision: deliveredAs(row),
    }),
  );

  // By serial: a subscription that is deleted and made again starts afresh.
  const passedAtMs = new Map<number, number>();
  const outcomes = firings.map(({ firing, rule, hindrance }): Outcome => {
    const { timeMs, configNumber, data } = firing;
    const { serial } = rule.subscription;
    const copy = copies.get(firing);
    const lastPassedMs = unexplained
      .filter(
        (each) => each.timeMs <= timeMs && ruleAt(book, each.configNumber)?.subscription.serial === serial,
      )
      .reduce((last, each) => Math.max(last, each.timeMs), passedAtMs.get(serial) ?? -Infinity);
    const isTooSoon = rule.cooldownMs > 0 && timeMs - lastPassedMs < rule.cooldownMs;
    const carried = tagsCarriedBy(copy);
    const unknownTags = firing.unknownTags.filter((tag) => rule.tagsRead.includes(tag) && !(tag in carried));
    const inDoubt: Decision | undefined = turnsOn(unknownTags, hindrance)
      ? {
          step: 'archive-incomplete',
          message: `nothing was delivered for ${isoOf(timeMs)}. Whether it should have been depends on a live tag that the archive cannot tell`,
        }
      : undefined;
    const sureHindrance = turnsOn(unknownTags, hindrance) ? undefined : hindrance;
    const refusal = copy
      ? undefined
      : (sureHindrance ?? (isTooSoon ? inCooldown(rule, lastPassedMs) : inDoubt));
    const decision = refusal ?? (copy ? deliveredAs(copy) : undelivered(firing, rule, trace, matchesFromMs));
    if (!refusal && rule.cooldownMs > 0 && decision.step !== 'archive-incomplete')
      passedAtMs.set(serial, timeMs);
    return {
      timeMs,
      fence: data.fence,
      configNumber,
      document: JSON.parse(JSON.stringify(data)),
      tags: { ...tagsShown(rule, data.tags, unknownTags), ...carried },
      unknownTags,
      isWithheld: !copy && (hindrance?.step === 'scope' || hindrance?.step === 'opted-out'),
      decision,
    };
  });
  return [...unexplained, ...outcomes].sort((a, b) => a.timeMs - b.timeMs);
}
