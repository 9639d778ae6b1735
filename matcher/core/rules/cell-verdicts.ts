/**
 * Which cells lie in any of a set of fences. Every shard asks the same when rules are added, and judging the cells
 * costs far more than a pass over its subjects, so the shards share the last few answers.
 */
import type { Coverage } from './coverage.ts';

const MAX_REMEMBERED_BYTES = 2 ** 20;
const NOT_YET = 0;
const WITHIN = 1;
const OUTSIDE = 2;

/** Each cell is judged when first asked about. */
export class CellVerdicts {
  private readonly coverage: Coverage;
  private readonly isWanted: Uint8Array;
  private readonly byCell: Uint8Array;

  constructor(coverage: Coverage, fences: ReadonlySet<number>) {
    this.coverage = coverage;
    this.isWanted = new Uint8Array(coverage.graceMs.length);
    this.byCell = new Uint8Array(coverage.cells.size);
    for (const fence of fences) this.isWanted[fence] = 1;
  }

  get bytes(): number {
    return this.isWanted.length + this.byCell.length;
  }

  /** True also for a place that is no cell, of which nothing is known here. */
  mayBeWithin(place: number): boolean {
    if (place < 0 || place >= this.byCell.length) return true;
    if (this.byCell[place] === NOT_YET) this.byCell[place] = this.judge(place);
    return this.byCell[place] === WITHIN;
  }

  private judge(cell: number): number {
    const list = this.coverage.atCell(cell);
    const { lists } = this.coverage;
    for (let at = list + lists[list]; at > list; at--) if (this.isWanted[lists[at]] === 1) return WITHIN;
    return OUTSIDE;
  }
}

/** Only a cache: no match depends on what it holds. */
const remembered = new WeakMap<Coverage, Map<string, CellVerdicts>>();

export function verdictsOn(coverage: Coverage, fences: ReadonlySet<number>): CellVerdicts {
  const byFences = remembered.get(coverage) ?? new Map<string, CellVerdicts>();
  remembered.set(coverage, byFences);
  const key = [...fences].join();
  const verdicts = byFences.get(key) ?? new CellVerdicts(coverage, fences);
  byFences.set(key, verdicts);
  if (byFences.size > 1 && byFences.size * verdicts.bytes > MAX_REMEMBERED_BYTES) {
    const [oldest] = byFences.keys();
    byFences.delete(oldest);
  }
  return verdicts;
}
