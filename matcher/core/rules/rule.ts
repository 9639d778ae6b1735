import { createHash } from 'node:crypto';
import { ownedKey, type SubscriptionConfig } from '../../../shared/config/change.ts';
import { bindField } from '../../../shared/filter/check-paths.ts';
import { allOf, type Filter, fieldPaths } from '../../../shared/filter/filter.ts';
import { parseFilter } from '../../../shared/filter/parse-pattern.ts';
import type { JsonObject } from '../../../shared/json.ts';
import { isVisitKind, type Scenario, type VisitKind } from '../../../shared/model/scenario.ts';
import type { Source } from '../../../shared/model/source.ts';
import type { Grants } from '../../../shared/model/subscriber.ts';
import type { Schedule } from '../../../shared/model/subscription.ts';
import { calendarOf } from '../../../shared/time/calendar.ts';
import type { AudiencePatterns } from './audiences.ts';

/** A subscription compiled with its scenario, source, grants and audiences. An edit to any of them makes a new rule. */
export interface Rule {
  readonly from: number;
  until: number;
  readonly subscription: SubscriptionConfig;
  readonly scenario: Scenario;
  readonly filter: Filter;
  /** Whoever passes this is kept out. */
  readonly excluded: Filter | null;
  /** What `filter` and `excluded` were compiled from. */
  readonly patterns: { required: readonly JsonObject[]; excluded: JsonObject | undefined };
  readonly scopeHash: string | undefined;
  readonly scopeTags: readonly string[];
  readonly isOptOutExempt: boolean;
  /** Whether a match at this time is within `startsAt`, `endsAt` and `schedule`. */
  readonly isOpenAt: (timeMs: number) => boolean;
  readonly startsAtMs: number;
  /** Zero for none; Infinity for once for each subject. */
  readonly cooldownMs: number;
  readonly lifetimeMs: number | undefined;
  /** The ladders that hold it. */
  readonly places: readonly string[];
  /** Its rung: seconds, a value, a multiple of `levelTag`, or 0. */
  readonly level: number;
  readonly levelTag: string | null;
  readonly tagsRead: readonly string[];
}

export const isInForce = (rule: Rule, configNumber: number): boolean =>
  rule.from <= configNumber && configNumber < rule.until;

export const fencePlace = (kind: VisitKind, fenceKey: string): string => `${kind}:${fenceKey}`;
export const scenarioPlace = (scenarioId: string): string => `scenario:${scenarioId}`;
/** Rules whose value is each subject's own. */
export const ownValuePlace = (scenarioId: string): string => `own-value:${scenarioId}`;

/** Patterns that are absent or empty let everything through. */
export function compilePatterns(...patterns: (JsonObject | undefined)[]): Filter {
  const given = patterns.filter((pattern) => pattern !== undefined && Object.keys(pattern).length > 0);
  return allOf(given.map((pattern) => parseFilter(pattern)));
}

export function tagsIn(filter: Filter): string[] {
  return fieldPaths(filter).flatMap(([root, ...name]) => (root === 'tags' ? name.join('.') : []));
}

const scopeHashes = new WeakMap<JsonObject, string>();

export function hashOfScope(scope: JsonObject): string {
  const hash =
    scopeHashes.get(scope) ??
    createHash('sha256').update(JSON.stringify(scope)).digest('base64url').slice(0, 16);
  scopeHashes.set(scope, hash);
  return hash;
}

export function cooldownMsOf({ body }: SubscriptionConfig): number {
  return body.oncePerSubject ? Infinity : body.cooldownSeconds * 1000;
}

/** How long after its own time a match may be delivered. It cannot be made before the lateness has passed. */
export function lifetimeMsOf({ body }: SubscriptionConfig, source: Source): number | undefined {
  return body.maxHoldSeconds && Math.round((source.latenessSeconds + body.maxHoldSeconds) * 1000);
}

export function compileRule(
  subscription: SubscriptionConfig,
  context: { scenario: Scenario; source: Source; grants: Grants; audiences: AudiencePatterns },
  from: number,
): Rule {
  const { body } = subscription;
  const { scenario, source, grants, audiences } = context;
  const { value, seconds, fences = [] } = body.params;
  const required = [body.filter, scenario.filter, grants.scope, ...audiences.required].filter(
    (each) => each !== undefined,
  );
  const filter = bindField(compilePatterns(...required), 'subscription', subscription.id);
  const excluded = compilePatterns(audiences.excluded);
  const levelTag = typeof value === 'object' ? value.tag : null;
  const startsAtMs = body.startsAt === undefined ? -Infinity : Date.parse(body.startsAt);
  const endsAtMs = body.endsAt === undefined ? Infinity : Date.parse(body.endsAt);
  const isScheduled = body.schedule && compileSchedule(body.schedule, source.timeZone);
  const { kind } = scenario;
  return {
    from,
    until: Infinity,
    subscription,
    scenario,
    filter,
    excluded: audiences.excluded === undefined ? null : excluded,
    patterns: { required, excluded: audiences.excluded },
    scopeHash: grants.scope && hashOfScope(grants.scope),
    scopeTags: tagsIn(compilePatterns(grants.scope)),
    isOptOutExempt: grants.optOutExempt === true,
    isOpenAt: (timeMs) => timeMs >= startsAtMs && timeMs < endsAtMs && (isScheduled?.(timeMs) ?? true),
    startsAtMs,
    cooldownMs: cooldownMsOf(subscription),
    lifetimeMs: lifetimeMsOf(subscription, source),
    places: isVisitKind(kind)
      ? fences.map((fence) => fencePlace(kind, ownedKey(subscription.subscriber, fence)))
      : [levelTag === null ? scenarioPlace(body.scenario) : ownValuePlace(body.scenario)],
    level: seconds ?? (typeof value === 'object' ? value.times : value) ?? 0,
    levelTag,
    tagsRead: [...body.tags, ...tagsIn(allOf([filter, excluded])), ...(levelTag === null ? [] : [levelTag])],
  };
}

function compileSchedule(schedule: Schedule, sourceTimeZone?: string): (timeMs: number) => boolean {
  const calendar = calendarOf(schedule.timeZone ?? sourceTimeZone);
  const [from, to] = [schedule.from, schedule.to].map(
    (time) => 60 * Number(time.slice(0, 2)) + Number(time.slice(3)),
  );
  return (timeMs) => {
    const minute = calendar.minuteOfDay(timeMs);
    return from < to ? minute >= from && minute < to : minute >= from || minute < to;
  };
}
