/** The fences that are in use on one source, against one cell table. The shards of a matcher share it. */
import type { CellTable } from '../../../shared/cells/cell-table.ts';
import type { Steps } from '../state/steps.ts';
import { type Fence, FenceLists } from './fence-lists.ts';

/** The first cells of a step may have to wait for the index of a very large fence. */
const STEP_CELLS = 64;

/** How a coverage differs from an earlier one. */
export interface CoverageChange {
  /** The fences whose use has ended. One whose use has begun again since is also among the arrivals. */
  readonly gone: readonly number[];
  /** Those whose use goes on, in another version or against another cell table. */
  readonly edited: readonly number[];
  /** The edited ones, and those whose use has begun. */
  readonly arrivals: FenceLists;
}

export class Coverage extends FenceLists {
  /** By fence number, as is the next. */
  readonly graceMs: Int32Array;
  readonly silenceMs: Int32Array;
  /** These three are caches: no match depends on what they hold. */
  private readonly changes = new WeakMap<Coverage, CoverageChange>();
  private lastPart: { key: string; lists: FenceLists } | undefined = undefined;
  private inheritedCells = 0;

  constructor(cells: CellTable, fences: readonly Fence[]) {
    super(cells, fences);
    const end = fences.reduce((end, { number }) => Math.max(end, number + 1), 0);
    this.graceMs = new Int32Array(end);
    this.silenceMs = new Int32Array(end);
    for (const { number, config } of fences) {
      this.graceMs[number] = config.graceSeconds * 1000;
      this.silenceMs[number] = config.silenceSeconds * 1000;
    }
  }

  changeFrom(earlier: Coverage): CoverageChange {
    const known = this.changes.get(earlier);
    if (known !== undefined) return known;
    const goesOn = ({ number, use }: Fence, other: Coverage): boolean =>
      other.fences.get(number)?.use === use;
    const arrivals = [...this.fences.values()].filter(
      (fence) =>
        earlier.cells !== this.cells ||
        !goesOn(fence, earlier) ||
        earlier.fences.get(fence.number)?.config !== fence.config,
    );
    const change = {
      gone: [...earlier.fences.values()].flatMap((fence) => (goesOn(fence, this) ? [] : fence.number)),
      edited: arrivals.flatMap((fence) => (goesOn(fence, earlier) ? fence.number : [])),
      arrivals: new FenceLists(this.cells, arrivals),
    };
    this.changes.set(earlier, change);
    return change;
  }

  /** Takes over what `earlier` knows of the cells, so that a change costs the geometry of its own fences only. */
  *learnFrom(earlier: Coverage): Steps {
    const { size } = this.cells;
    if (earlier.cells !== this.cells || this.inheritedCells === size) return;
    const { arrivals } = this.changeFrom(earlier);
    const isKept = new Uint8Array(earlier.graceMs.length);
    for (const fence of this.fences.keys()) isKept[fence] = Number(!arrivals.fences.has(fence));
    // Another shard may go on with it between two steps.
    while (this.inheritedCells < size) {
      const end = Math.min(size, this.inheritedCells + STEP_CELLS);
      while (this.inheritedCells < end) this.inherit(this.inheritedCells++, earlier, isKept, arrivals);
      yield;
    }
  }

  /** Some of its fences. Every shard asks for the same ones when rules are added, so the last answer is kept. */
  only(fences: readonly number[]): FenceLists {
    const key = fences.join();
    if (this.lastPart?.key !== key) {
      const part = fences.flatMap((fence) => this.fences.get(fence) ?? []);
      this.lastPart = { key, lists: new FenceLists(this.cells, part) };
    }
    return this.lastPart.lists;
  }
}
