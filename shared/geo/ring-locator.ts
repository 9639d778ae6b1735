// Says where a position is in relation to a ring, exactly, by the parity of the edges that its eastward ray crosses.
//
// To judge a box by the edges that touch it alone, each edge's share of the parity is taken to be
//
//     it crosses the ray  XOR  for each of its ends: the end is east of the box and north of the position
//
// Every vertex ends two edges, so the added terms cancel over the ring. And an edge that misses the box has
// the same share all over it: its crossing flips just when one of those terms does. One bit sums those up.

import { orient2d } from 'robust-predicates';
import { type Box, boxAround } from './box.ts';
import { EdgeTree, NO_EDGES, type Patch } from './edge-tree.ts';
import { type Edges, listAll } from './edges.ts';

export type Location = 'inside' | 'boundary' | 'outside';

export class RingLocator {
  private readonly edges: Edges;
  private readonly tree: EdgeTree;

  constructor(edges: Edges) {
    this.edges = edges;
    const root = { box: boxAround(edges), list: listAll(edges), inside: false };
    this.tree = new EdgeTree(root, (parent, box) => narrow(edges, parent, box));
  }

  locate(lon: number, lat: number): Location {
    const patch = this.tree.patchAt(lon, lat);
    if (patch === null) return 'outside';
    const { list } = patch;
    for (let i = 0; i < list.length; i++)
      if (touches(this.edges, list[i], lon, lat, lon, lat)) return 'boundary';
    return patch.inside !== listedParity(this.edges, patch, lon, lat) ? 'inside' : 'outside';
  }
}

function narrow(edges: Edges, parent: Patch, box: Box): Patch {
  const { minLon, minLat, maxLon, maxLat } = box;
  const kept: number[] = [];
  for (const at of parent.list) if (touches(edges, at, minLon, minLat, maxLon, maxLat)) kept.push(at);
  const list = kept.length > 0 ? new Int32Array(kept) : NO_EDGES;
  // Both patches must give the same answer at a corner, which fixes the new one's bit.
  const atCorner = parent.inside !== listedParity(edges, parent, minLon, minLat);
  return { box, list, inside: atCorner !== listedParity(edges, { box, list }, minLon, minLat) };
}

function listedParity(edges: Edges, { box, list }: Omit<Patch, 'inside'>, lon: number, lat: number): boolean {
  const { maxLon } = box;
  let odd = false;
  for (let i = 0; i < list.length; i++) {
    const at = list[i];
    const startsNorth = edges[at + 1] > lat;
    const endsNorth = edges[at + 3] > lat;
    if (startsNorth && edges[at] > maxLon) odd = !odd;
    if (endsNorth && edges[at + 2] > maxLon) odd = !odd;
    if (startsNorth !== endsNorth) {
      const side = sideOf(edges, at, lon, lat);
      if (endsNorth ? side < 0 : side > 0) odd = !odd;
    }
  }
  return odd;
}

function touches(
  edges: Edges,
  at: number,
  minLon: number,
  minLat: number,
  maxLon: number,
  maxLat: number,
): boolean {
  const lon1 = edges[at];
  const lat1 = edges[at + 1];
  const lon2 = edges[at + 2];
  const lat2 = edges[at + 3];
  if ((lon1 < minLon && lon2 < minLon) || (lon1 > maxLon && lon2 > maxLon)) return false;
  if ((lat1 < minLat && lat2 < minLat) || (lat1 > maxLat && lat2 > maxLat)) return false;
  // What is left is whether the edge's line passes between the two corners that are farthest from it.
  const rises = lon1 < lon2 === lat1 < lat2;
  const west = sideOf(edges, at, minLon, rises ? maxLat : minLat);
  const east = sideOf(edges, at, maxLon, rises ? minLat : maxLat);
  return Math.sign(west) * Math.sign(east) <= 0;
}

/** Negative to the left of the edge, and zero exactly on its line. */
function sideOf(edges: Edges, at: number, lon: number, lat: number): number {
  return orient2d(edges[at], edges[at + 1], edges[at + 2], edges[at + 3], lon, lat);
}
