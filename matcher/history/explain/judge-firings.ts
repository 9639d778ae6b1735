/** What became of each firing: the first step that held it back, with the values compared. */
import { ownedKey } from '../../../shared/config/change.ts';
import { passes } from '../../../shared/filter/evaluate.ts';
import type { Condition, Expression } from '../../../shared/filter/filter.ts';
import type { Decision } from '../../../shared/history/answers.ts';
import type { JsonObject } from '../../../shared/json.ts';
import { isoOf } from '../../../shared/time/calendar.ts';
import { audiencePatterns } from '../../core/rules/audiences.ts';
import { compilePatterns, isInForce, type Rule } from '../../core/rules/rule.ts';
import type { RuleBook } from '../../core/rules/rule-book.ts';
import type { MatchRow } from '../archive/tables.ts';
import type { Firing } from './trace.ts';
import { durationText } from './words.ts';

export function ruleAt(book: RuleBook, configNumber: number): Rule | undefined {
  return book
    .changesBetween(0, configNumber)
    .flatMap(({ addedRules }) => addedRules)
    .find((rule) => isInForce(rule, configNumber));
}

function firstFailing(expression: Expression, document: JsonObject): Condition {
  if (expression.kind === 'field') return expression;
  const failing = expression.parts.find((part) => !passes({ patterns: [part] }, document));
  return firstFailing(failing ?? expression.parts[0], document);
}

function valueAt(value: unknown, path: readonly (string | number)[]): unknown {
  if (path.length === 0 || typeof value !== 'object' || value === null)
    return path.length === 0 ? value : undefined;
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
  const scope = book.history.subscriber.at(subscriber, configNumber)?.grants.scope;
  const { required = [] } =
    audiencePatterns({ ...rule.subscription, body: { ...body, excludeAudience: undefined } }, (key) =>
      book.history.audience.at(key, configNumber),
    ) ?? {};
  const isExcluded = (id: string): boolean => {
    const [pattern] =
      audiencePatterns(
        { ...rule.subscription, body: { ...body, audience: id, excludeAudience: undefined } },
        () => book.history.audience.at(ownedKey(subscriber, id), configNumber),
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

/** `delivered` is the archive's copy of what the subscription sent about the subject. */
export function judgeFirings(
  firings: readonly Firing[],
  book: RuleBook,
  delivered: readonly MatchRow[],
): { firing: Firing; decision: Decision }[] {
  const unclaimed = [...delivered];
  // Cooldowns judge one instant's matches in order of fence.
  const fenceOf = ({ data }: Firing): string => data.fence ?? '';
  const inOrder = firings.toSorted(
    (a, b) => a.timeMs - b.timeMs || Number(fenceOf(a) > fenceOf(b)) - Number(fenceOf(a) < fenceOf(b)),
  );
  // By serial: a subscription that is deleted and made again starts afresh.
  const passedAtMs = new Map<number, number>();
  const decide = (firing: Firing): Decision => {
    const rule = ruleAt(book, firing.configNumber);
    if (rule === undefined) return { step: 'not-in-force', message: 'the subscription was not in force' };
    const hindrance = hindranceTo(firing, rule, book);
    if (hindrance) return hindrance;
    const lastPassedMs = passedAtMs.get(rule.subscription.serial);
    if (lastPassedMs !== undefined && firing.timeMs - lastPassedMs < rule.cooldownMs) {
      const limit =
        rule.cooldownMs === Infinity
          ? 'it matches each subject once'
          : `its cooldown is ${durationText(rule.cooldownMs)}`;
      return {
        step: 'cooldown',
        message: `the subject matched at ${isoOf(lastPassedMs)}, and ${limit}`,
        value: isoOf(lastPassedMs),
      };
    }
    if (rule.cooldownMs > 0) passedAtMs.set(rule.subscription.serial, firing.timeMs);
    const index = unclaimed.findIndex(
      ({ time_ms, fence }) => time_ms === firing.timeMs && (fence ?? '') === fenceOf(firing),
    );
    if (index < 0)
      return {
        step: 'not-delivered',
        message: `it matched at ${isoOf(firing.timeMs)}, and has not been delivered`,
      };
    const [{ id, topic, delivered_at_ms }] = unclaimed.splice(index, 1);
    return {
      step: 'delivered',
      message: `it matched at ${isoOf(firing.timeMs)}, and reached ${topic} at ${isoOf(delivered_at_ms)}`,
      matchId: id,
    };
  };
  return inOrder.map((firing) => ({ firing, decision: decide(firing) }));
}
