/** When the matches that were not delivered were made, kept in bounded room. */

/** Of one subscription in one shard. */
const MAX_RUNS = 8;

/** So many matches, whose own times lie from the first to the last. */
export type MatchRun = readonly [firstMs: number, lastMs: number, count: number];

/** A run, and the shard that made its matches. With no count, that is a shard of the first layout. */
export type ShardRun = readonly [shard: number, ...run: MatchRun, shardCount?: number];

export const joinRuns = (a: MatchRun, b: MatchRun): MatchRun => [
  Math.min(a[0], b[0]),
  Math.max(a[1], b[1]),
  a[2] + b[2],
];

/** The same matches in order, in runs that do not overlap. If they are too many, the nearest are joined. */
export function compactRuns(given: readonly MatchRun[]): MatchRun[] {
  const runs: MatchRun[] = [];
  for (const run of given.toSorted((a, b) => a[0] - b[0])) {
    const last = runs.at(-1);
    if (last && run[0] <= last[1]) runs[runs.length - 1] = joinRuns(last, run);
    else runs.push(run);
    if (runs.length <= MAX_RUNS) continue;
    const gapsMs = runs.slice(1).map(([firstMs], before) => firstMs - runs[before][1]);
    const nearest = gapsMs.indexOf(Math.min(...gapsMs));
    runs.splice(nearest, 2, joinRuns(runs[nearest], runs[nearest + 1]));
  }
  return runs;
}
