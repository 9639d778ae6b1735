import { compactRuns, type MatchRun } from '../status/match-runs.ts';

/** Of a source's clock, with both ends included, as a stop has them. */
export type Stretch = readonly [fromMs: number, toMs: number];

/** Of the subjects of one shard of any layout. */
export interface ShardStretch {
  shardCount: number;
  shard: number;
  fromMs: number;
  toMs: number;
}

/** In order, and without overlaps. They cover all that were given: if those are many, the nearest are joined. */
export const compactStretches = (stretches: readonly Stretch[]): Stretch[] =>
  compactRuns(stretches.map((stretch): MatchRun => [...stretch, 0])).map(([fromMs, toMs]) => [fromMs, toMs]);

/** The parts before this time, and the rest. */
export function cutAt(stretches: readonly Stretch[], timeMs: number): [before: Stretch[], rest: Stretch[]] {
  return [
    stretches
      .filter(([fromMs]) => fromMs < timeMs)
      .map(([fromMs, toMs]) => [fromMs, Math.min(toMs, timeMs - 1)]),
    stretches.filter(([, toMs]) => toMs >= timeMs).map(([fromMs, toMs]) => [Math.max(fromMs, timeMs), toMs]),
  ];
}

export const covers = (stretches: readonly Stretch[], timeMs: number): boolean =>
  stretches.some(([fromMs, toMs]) => fromMs <= timeMs && timeMs <= toMs);

/** Of stretches that are in order, and at least one. */
export const endsOf = (stretches: readonly Stretch[]): Stretch => [
  stretches[0][0],
  stretches[stretches.length - 1][1],
];
