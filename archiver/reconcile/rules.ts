/** A subscription's versions: one for each change to it, or to the scenario, grants or audiences that it goes by. */
import {
  type AudienceConfig,
  ownedKey,
  type ScenarioConfig,
  type SubscriptionConfig,
} from '../../shared/config/change.ts';
import type { Scenario, VisitKind } from '../../shared/model/scenario.ts';
import type { Grants } from '../../shared/model/subscriber.ts';
import type { Span, Version, Versions } from './versions.ts';

export interface RuleVersion extends Span {
  subscription: SubscriptionConfig;
  scenario: ScenarioConfig;
  /** The versions of the scenario that share its state. */
  scenarioLife: Version<ScenarioConfig>[];
  /** The change that last put the subscription in force. */
  activatedBy: number;
  /** The change that deleted the last earlier subscription with its id, or 0. No cooldown reaches across it. */
  namesakeDeletedBy: number;
  /** It has been deleted, and with it all record of what it held, or missed in a stop. */
  isDeleted: boolean;
  grants: Grants;
  audience: AudienceConfig | undefined;
  excluded: AudienceConfig | undefined;
}

export const cooldownMsOf = ({ subscription: { body } }: RuleVersion): number =>
  body.oncePerSubject ? Infinity : 1000 * body.cooldownSeconds;

/** Those in which it was running on this source. */
export function ruleVersionsOf(key: string, sourceId: string, versions: Versions): RuleVersion[] {
  const own = versions.of('subscription', key);
  return own.flatMap(({ from, until, value: subscription }) => {
    const { subscriber, body, activation } = subscription;
    if (activation === null) return [];
    const audienceKeys = [body.audience, body.excludeAudience].map((id) => ownedKey(subscriber, id ?? ''));
    const related = [
      ...versions.of('scenario', body.scenario),
      ...versions.of('subscriber', subscriber),
      ...audienceKeys.flatMap((each) => versions.of('audience', each)),
    ];
    const starts = [
      from,
      ...related.map((version) => version.from).filter((number) => from < number && number < until),
    ].sort((a, b) => a - b);
    return starts.flatMap((start, index) => {
      const scenario = versions.at('scenario', body.scenario, start);
      const grants = versions.at('subscriber', subscriber, start)?.grants;
      if (scenario?.body.source !== sourceId || grants === undefined) return [];
      const [audience, excluded] = audienceKeys.map((each) => versions.at('audience', each, start));
      return {
        from: start,
        until: starts[index + 1] ?? until,
        subscription,
        scenario,
        scenarioLife: versions
          .of('scenario', body.scenario)
          .filter(({ value }) => value.serial === scenario.serial),
        activatedBy: own.find(({ value }) => value.activation === activation)?.from ?? from,
        namesakeDeletedBy:
          own.findLast((each) => each.from < from && each.value.serial !== subscription.serial)?.until ?? 0,
        isDeleted: own.findLast(({ value }) => value.serial === subscription.serial)?.until !== Infinity,
        grants,
        audience,
        excluded,
      };
    });
  });
}

export const isOfVisits = (scenario: Scenario): scenario is Extract<Scenario, { kind: VisitKind }> =>
  scenario.kind === 'enter' || scenario.kind === 'dwell' || scenario.kind === 'exit';
