import { Gauge } from 'prom-client';
import type { CostFigures } from './costs.ts';

const MAX_NAMED_SUBSCRIBERS = 20;
/** No id has brackets. */
const THE_REST = '(others)';

const GAUGES = (
  [
    ['cores', 'cpu_cores', "The matchers' CPU that a subscriber takes"],
    ['stateBytes', 'state_bytes', "The least that its state takes in the matchers' memory"],
    ['matchRate', 'matches_per_second', 'The matches made for it'],
    ['held', 'held_matches', 'Its matches that are held'],
  ] as const
).map(([measure, name, help]) => ({
  measure,
  gauge: new Gauge({ name: `weir_subscriber_${name}`, help, labelNames: ['subscriber'] }),
}));

/** Each gauge names its own costliest, and sums up the rest. */
export function showCosts(subscribers: readonly CostFigures[]): void {
  for (const { measure, gauge } of GAUGES) {
    gauge.reset();
    for (const [rank, cost] of subscribers.toSorted((a, b) => b[measure] - a[measure]).entries())
      gauge.inc({ subscriber: rank < MAX_NAMED_SUBSCRIBERS ? cost.id : THE_REST }, cost[measure]);
  }
}
