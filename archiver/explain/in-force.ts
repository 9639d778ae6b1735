/** When the subscription was in force, and what to say of the times that it was not. */

import { isDeepStrictEqual } from 'node:util';
import type { Rule } from '../../matcher/core/rules/rule.ts';
import { ownedKey } from '../../shared/config/change.ts';
import type { Decision } from '../../shared/inquiries/answers.ts';
import { isoOf } from '../../shared/time/calendar.ts';
import { ruleAt, rulesOf } from '../rerun.ts';
import type { Trace } from './trace.ts';

/** The rule in force at the trace's time, or else the last that was. An earlier namesake on another scenario is none. */
export function lastRuleOf({ book, configNumber, scenario }: Trace): Rule | undefined {
  const rule = rulesOf(book, configNumber).at(-1);
  return rule?.subscription.body.scenario === scenario ? rule : undefined;
}

function stateAt({ book, name, scenario }: Trace, configNumber: number, timeMs: number): string | undefined {
  const subscription = book.entities.subscription.at(ownedKey(name.subscriber, name.id), configNumber);
  if (subscription?.body.scenario !== scenario) return undefined;
  return Date.parse(subscription.body.endsAt ?? '') <= timeMs ? 'had ended' : 'was paused';
}

export function notInForce(trace: Trace): Decision {
  const state = stateAt(trace, trace.configNumber, trace.clockMs);
  return { step: 'not-in-force', message: `the subscription ${state ?? 'was not in force yet'}` };
}

/**
 * Why something that the rule asks for did not fire when it happened. Undefined if the same was asked for then.
 * `what` reads like "the last event".
 */
export function missedBy(rule: Rule, trace: Trace, what: string, timeMs: number): Decision | undefined {
  const configNumber = trace.configNumberAt(timeMs);
  const then = ruleAt(trace.book, configNumber);
  const { body, serial } = rule.subscription;
  const came = (when: string): Decision => ({
    step: 'not-in-force',
    message: `${what}, at ${isoOf(timeMs)}, came ${when}`,
    value: isoOf(timeMs),
  });
  if (timeMs < rule.startsAtMs)
    return {
      ...came(`before the subscription's start, at ${isoOf(rule.startsAtMs)}`),
      step: 'outside-times',
      wanted: { startsAt: body.startsAt },
    };
  if (then?.subscription.serial !== serial) {
    const state = then ? undefined : stateAt(trace, configNumber, timeMs);
    return came(state ? `when the subscription ${state}` : 'before the subscription did');
  }
  const trigger = ({ scenario, subscription }: Rule): object => ({
    scenario: { ...scenario, filter: null, description: null },
    params: subscription.body.params,
  });
  return isDeepStrictEqual(trigger(then), trigger(rule))
    ? undefined
    : came('before an edit of the subscription or its scenario');
}
