import type { Queryable } from '../../../shared/database/database.ts';
import { InputError } from '../../../shared/input-error.ts';
import { checkScenario } from '../../../shared/model/check-scenario.ts';
import { checkSubscription } from '../../../shared/model/check-subscription.ts';
import type { Grants } from '../../../shared/model/subscriber.ts';
import { loadSubscriber } from '../../access/subscribers/queries.ts';
import { describeFieldError, Problem } from '../../http/problem.ts';
import type { Dependents } from '../edits/dependents.ts';
import { type Definitions, rulesOf } from './definitions.ts';

/** What `check` refuses, in words, or undefined if it passes. */
export function refusalBy(check: () => void): string | undefined {
  try {
    check();
    return undefined;
  } catch (error) {
    if (error instanceof InputError) return describeFieldError(error);
    throw error;
  }
}

/** Throws a 409 if these scenarios, or a subscription to one, fit the definitions `before` an edit but not `after`. */
export async function refuseBreakage(
  tx: Queryable,
  dependents: Dependents,
  scenarioIds: readonly string[],
  { before, after }: { before: Definitions; after: Definitions },
): Promise<void> {
  const compare = (what: string, check: (definitions: Definitions) => void): void => {
    const refusal = refusalBy(() => check(after));
    if (refusal === undefined || refusalBy(() => check(before)) !== undefined) return;
    throw new Problem('in-use', `this would break ${what} (${refusal})`);
  };
  for (const id of scenarioIds) {
    compare(`the scenario "${id}"`, (definitions) => {
      const rules = rulesOf(definitions, id);
      checkScenario(rules.scenario, rules);
    });
  }
  const grantsOf = new Map<string, Grants>();
  for await (const { subscriber, id, body, state } of dependents.subscriptionsTo(tx, scenarioIds)) {
    if (state === 'ended') continue;
    const grants = grantsOf.get(subscriber) ?? (await loadSubscriber(tx, subscriber)).grants;
    grantsOf.set(subscriber, grants);
    compare(`the subscription "${id}" of "${subscriber}"`, (definitions) =>
      checkSubscription(body, { ...rulesOf(definitions, body.scenario), grants, hasFence: () => true }),
    );
  }
}
