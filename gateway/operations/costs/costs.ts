/** Who costs what, summed over the matchers' reports. Pure. */
import { z } from 'zod';
import {
  addCost,
  type Cost,
  type CostsStatus,
  costIn,
  costliest,
  fromCostRow,
  stateBytesOf,
} from '../../../shared/status/costs.ts';

export const costFigures = z.object({
  id: z.string(),
  cores: z.number().describe('CPU: 1 is one matcher, fully busy'),
  cpuShare: z.number().describe("Of the matchers' CPU. What is nobody's is work that all share"),
  matchRate: z.number().describe('Matches made a second, less those that a cooldown suppressed'),
  stateBytes: z.int().describe('The least that its visits, cooldowns and waiting matches take in memory'),
  visits: z.int(),
  cooldowns: z.int(),
  waiting: z.int().describe('Matches that wait for another source'),
  held: z.int(),
});
export type CostFigures = z.infer<typeof costFigures>;

export const matcherFigures = z.object({
  count: z.int().describe('Those that run shards, and have reported'),
  cores: z.number(),
  busyShare: z.number().describe("Of the busiest one's thread"),
  memoryBytes: z.int(),
});

export interface Costs {
  matchers: z.infer<typeof matcherFigures>;
  /** Those that cost anything, by CPU. */
  subscribers: (CostFigures & { subscriptions: CostFigures[] })[];
}

const rounded = (value: number): number => Number(value.toFixed(3));

export function describeCosts(reports: readonly CostsStatus[]): Costs {
  const totals = new Map<string, Cost>();
  const subscriptions = new Map<string, Map<string, Cost>>();
  for (const [subscriber, total, rows] of reports.flatMap((report) => report.subscribers)) {
    addCost(costIn(totals, subscriber), fromCostRow(total));
    const own = subscriptions.get(subscriber) ?? new Map<string, Cost>();
    subscriptions.set(subscriber, own);
    for (const [id, row] of rows) addCost(costIn(own, id), fromCostRow(row));
  }
  const cores = reports.reduce((sum, report) => sum + report.cores, 0);
  const figuresOf = ([id, cost]: [string, Cost]): CostFigures => ({
    id,
    cores: rounded(cost.cores),
    cpuShare: cores && rounded(Math.min(1, cost.cores / cores)),
    matchRate: rounded(cost.matchRate),
    stateBytes: Math.round(stateBytesOf(cost)),
    visits: Math.round(cost.visits),
    cooldowns: Math.round(cost.cooldowns),
    waiting: Math.round(cost.waiting),
    held: Math.round(cost.held),
  });
  return {
    matchers: {
      count: reports.length,
      cores: rounded(cores),
      busyShare: rounded(Math.max(0, ...reports.map(({ busyShare }) => busyShare))),
      memoryBytes: reports.reduce((sum, { memoryBytes }) => sum + memoryBytes, 0),
    },
    subscribers: [...totals]
      .map((entry) => ({
        ...figuresOf(entry),
        subscriptions: costliest(subscriptions.get(entry[0]) ?? new Map<string, Cost>()).map(figuresOf),
      }))
      .sort((a, b) => b.cores - a.cores || b.stateBytes - a.stateBytes || (a.id < b.id ? -1 : 1)),
  };
}
