// Finds the few edges that matter to a position.
//
//   ┌───────┬───┬───┐     A box is halved once it has been asked about a few times, and each half keeps only
//   │       │ ╱ │   │     the edges that matter in it, and one bit that sums up all the others. So building
//   │       ├─╱─┼───┤     costs nothing, and the tree grows only where positions really are. Answers never
//   │       │╱  │   │     depend on how far it has grown.
//   └───────┴───┴───┘
//
// Horizontal strips were rejected: one strip across a jagged outline holds thousands of edges.

import { type Box, boxHolds, halvesOf } from './box.ts';
import type { EdgeList } from './edges.ts';

const LEAF_EDGES = 12;
const VISITS_BEFORE_SPLIT = 2;
const MAX_DEPTH = 56;
/** An edge that matters to both halves is listed in both. This bounds the copies, and so the memory. */
const MAX_COPIES_PER_EDGE = 48;

export interface Patch {
  readonly box: Box;
  readonly list: EdgeList;
  /** What the edges that are not listed say about the whole box. */
  readonly inside: boolean;
}

/** Gives the patch for a box that lies within `parent`'s. */
export type Narrow = (parent: Patch, box: Box) => Patch;

class Node implements Patch {
  readonly box: Box;
  readonly inside: boolean;
  readonly copies: number;
  list: EdgeList;
  visits = 0;
  cutsLon = false;
  cut = Number.NaN;
  low: Node | null = null;
  high: Node | null = null;

  constructor({ box, list, inside }: Patch, copies: number) {
    this.box = box;
    this.list = list;
    this.inside = inside;
    this.copies = copies;
  }
}

export const NO_EDGES: EdgeList = new Int32Array(0);

export class EdgeTree {
  private readonly root: Node;
  private readonly narrow: Narrow;

  constructor(root: Patch, narrow: Narrow) {
    this.root = new Node(root, 1);
    this.narrow = narrow;
  }

  /** Null outside the root's box. */
  patchAt(lon: number, lat: number): Patch | null {
    let node = this.root;
    if (!boxHolds(node.box, lon, lat)) return null;
    for (let depth = 0; ; depth++) {
      if (node.low === null && isWorthSplitting(node, depth)) this.split(node);
      const next = (node.cutsLon ? lon : lat) < node.cut ? node.low : node.high;
      if (next === null) return node;
      node = next;
    }
  }

  private split(node: Node): void {
    const [low, high] = halvesOf(node.box).map((box) => this.narrow(node, box));
    const copies = (node.copies * (low.list.length + high.list.length)) / node.list.length;
    node.cutsLon = low.box.maxLon < node.box.maxLon;
    node.cut = node.cutsLon ? low.box.maxLon : low.box.maxLat;
    node.low = new Node(low, copies);
    node.high = new Node(high, copies);
    node.list = NO_EDGES;
  }
}

function isWorthSplitting(node: Node, depth: number): boolean {
  if (node.list.length <= LEAF_EDGES || node.copies >= MAX_COPIES_PER_EDGE || depth >= MAX_DEPTH)
    return false;
  return ++node.visits > VISITS_BEFORE_SPLIT;
}
