import type { Box } from '../../../shared/geo/box.ts';

/** How deep each of a row of places is covered, as a segment tree: node n has the children 2n and 2n + 1. */
class Depths {
  private readonly leafCount: number;
  /** What was added to all the places under a node at once. */
  private readonly added: Int32Array;
  /** The greatest depth under a node, without what was added above it. */
  private readonly deepest: Int32Array;

  constructor(placeCount: number) {
    this.leafCount = 2 ** Math.ceil(Math.log2(placeCount));
    this.added = new Int32Array(2 * this.leafCount);
    this.deepest = new Int32Array(4 * this.leafCount);
  }

  get greatest(): number {
    return this.deepest[1];
  }

  /** To the places from `first` to `last`, both included. */
  add(first: number, last: number, step: number, node = 1, from = 0, to = this.leafCount - 1): void {
    if (last < from || to < first) return;
    if (first <= from && to <= last) this.added[node] += step;
    else {
      const middle = (from + to) >> 1;
      this.add(first, last, step, 2 * node, from, middle);
      this.add(first, last, step, 2 * node + 1, middle + 1, to);
    }
    this.deepest[node] = this.added[node] + Math.max(this.deepest[2 * node], this.deepest[2 * node + 1]);
  }
}

/** The most boxes that hold any one position. It sweeps from west to east, in time n log n. */
export function deepestPile(boxes: readonly Box[]): number {
  if (boxes.length === 0) return 0;
  const lats = Float64Array.from(new Set(boxes.flatMap(({ minLat, maxLat }) => [minLat, maxLat]))).sort();
  const places = new Map(Array.from(lats, (lat, place) => [lat, place]));
  const depths = new Depths(lats.length);
  const add = ({ minLat, maxLat }: Box, step: number): void =>
    depths.add(places.get(minLat) as number, places.get(maxLat) as number, step);

  const byEnd = boxes.toSorted((a, b) => a.maxLon - b.maxLon);
  let [ended, deepest] = [0, 0];
  for (const box of boxes.toSorted((a, b) => a.minLon - b.minLon)) {
    while (byEnd[ended].maxLon < box.minLon) add(byEnd[ended++], -1);
    add(box, 1);
    deepest = Math.max(deepest, depths.greatest);
  }
  return deepest;
}
