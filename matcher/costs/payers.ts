/** Who pays for each account, as of one config. A fence's cost is shared evenly by the subscriptions that name it. */

import { ownedKey, type SubscriptionConfig } from '../../shared/config/change.ts';
import {
  addCost,
  type Cost,
  type CostsStatus,
  costIn,
  costliest,
  noCost,
  toCostRow,
} from '../../shared/status/costs.ts';
import { fenceAccount } from '../core/billing.ts';
import type { RuleBook } from '../core/rules/rule-book.ts';
import type { Steps } from '../core/state/steps.ts';

interface Payer {
  subscriber: string;
  subscriptionIds: string[];
}

export type Payers = ReadonlyMap<number, Payer>;

const ITEMS_PER_STEP = 500;

export function* findPayers({ entities, fenceNumbers, latestNumber }: RuleBook): Steps<Payers> {
  const payers = new Map<number, Payer>();
  const ofFences = new Map<string, Payer>();
  for (const [key, { serial, subscriber }] of entities.fence.allAt(latestNumber)) {
    const payer = { subscriber, subscriptionIds: [] };
    ofFences.set(key, payer);
    payers.set(fenceAccount(fenceNumbers.of(serial)), payer);
  }
  let count = 0;
  for (const subscription of entities.subscription.allAt(latestNumber).values()) {
    const { serial, subscriber, id } = subscription;
    payers.set(serial, { subscriber, subscriptionIds: [id] });
    for (const fence of fencesPaidBy(subscription))
      ofFences.get(ownedKey(subscriber, fence))?.subscriptionIds.push(id);
    if (++count % ITEMS_PER_STEP === 0) yield;
  }
  return payers;
}

const fencesPaidBy = ({ body, pausedByAdmin, hasEnded }: SubscriptionConfig): readonly string[] =>
  pausedByAdmin || hasEnded ? [] : (body.params.fences ?? []);

/** The cost of what has been deleted since is nobody's. */
export function* sumBySubscriber(
  byAccount: ReadonlyMap<number, Cost>,
  payers: Payers,
): Steps<CostsStatus['subscribers']> {
  const bills = new Map<string, { total: Cost; bySubscription: Map<string, Cost> }>();
  let count = 0;
  for (const [account, cost] of byAccount) {
    const payer = payers.get(account);
    if (payer === undefined) continue;
    const { subscriber, subscriptionIds } = payer;
    const bill = bills.get(subscriber) ?? { total: noCost(), bySubscription: new Map() };
    bills.set(subscriber, bill);
    addCost(bill.total, cost);
    for (const id of subscriptionIds) {
      addCost(costIn(bill.bySubscription, id), cost, 1 / subscriptionIds.length);
      if (++count % ITEMS_PER_STEP === 0) yield;
    }
  }
  const rows: CostsStatus['subscribers'] = [];
  for (const [subscriber, { total, bySubscription }] of bills) {
    rows.push([
      subscriber,
      toCostRow(total),
      costliest(bySubscription).map(([id, cost]) => [id, toCostRow(cost)]),
    ]);
    yield;
  }
  return rows;
}
