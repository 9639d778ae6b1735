/** What subscribers cost the matchers. */

export const MEASURES = ['cores', 'matchRate', 'visits', 'cooldowns', 'waiting', 'held'] as const;

export type Cost = Record<(typeof MEASURES)[number], number>;

/** In the order of `MEASURES`. */
export type CostRow = number[];

/** One matcher's costs. Rates are over the span, and state is as at its end. */
export interface CostsStatus {
  type: 'costs';
  /** The names of the shards that it runs. The first keys the record, so matchers that come and go leave no keys. */
  shards: string[];
  spanMs: number;
  /** How much of the span its thread was at work, and how much of a core it got for that. */
  busyShare: number;
  cores: number;
  memoryBytes: number;
  /** Each with its costliest few subscriptions only, so that the record's size does not follow their number. */
  subscribers: [id: string, total: CostRow, subscriptions: [id: string, cost: CostRow][]][];
}

/** The least that each takes in memory. Held matches lie on disk. */
const BYTES = { visit: 16, cooldown: 16, waitingMatch: 500 };
const COSTLIEST_BY_EACH = 5;

export const noCost = (): Cost => ({ cores: 0, matchRate: 0, visits: 0, cooldowns: 0, waiting: 0, held: 0 });

export const toCostRow = (cost: Cost): CostRow =>
  MEASURES.map((measure) => Number(cost[measure].toPrecision(4)));

export const fromCostRow = (row: CostRow): Cost =>
  Object.fromEntries(MEASURES.map((measure, index) => [measure, row[index]])) as Cost;

export function costIn<Key>(costs: Map<Key, Cost>, key: Key): Cost {
  let cost = costs.get(key);
  if (cost === undefined) {
    cost = noCost();
    costs.set(key, cost);
  }
  return cost;
}

export function addCost(total: Cost, cost: Cost, share = 1): void {
  for (const measure of MEASURES) total[measure] += share * cost[measure];
}

export const stateBytesOf = ({ visits, cooldowns, waiting }: Cost): number =>
  visits * BYTES.visit + cooldowns * BYTES.cooldown + waiting * BYTES.waitingMatch;

const RANKINGS: ((cost: Cost) => number)[] = [
  ({ cores }) => cores,
  stateBytesOf,
  ({ matchRate }) => matchRate,
  ({ held }) => held,
];

/** The first few by CPU, then those by state, by matches and by held matches. */
export function costliest<Key>(costs: ReadonlyMap<Key, Cost>): [Key, Cost][] {
  const entries = [...costs];
  const firstBy = (amountOf: (cost: Cost) => number): [Key, Cost][] =>
    entries
      .filter(([, cost]) => amountOf(cost) > 0)
      .sort(([, a], [, b]) => amountOf(b) - amountOf(a))
      .slice(0, COSTLIEST_BY_EACH);
  return [...new Set(RANKINGS.flatMap(firstBy))];
}
