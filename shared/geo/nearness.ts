// Whether a position is within reach of some edge, on the sphere. All distances are degrees of arc.
//
// No path within reach of a position leaves the latitudes within reach of it. Flat maps with the least and
// the greatest scale of those latitudes therefore bound the true distance from below and above, with no
// trigonometry for each edge. Only what falls between the two is measured on the sphere.

import { type Box, boxAround, widened } from './box.ts';
import { EdgeTree, NO_EDGES, type Patch } from './edge-tree.ts';
import { type Edges, listAll, withWrappedCopies } from './edges.ts';
import { arcBetween, greatestLonScale, leastLonScale } from './sphere.ts';

const SAMPLES = 16;
const REFINEMENTS = 12;

export class Nearness {
  /** Its `inside` means that the whole box is within reach. */
  readonly root: Patch;
  private readonly edges: Edges;
  private readonly reach: number;
  private readonly tree: EdgeTree;

  constructor(edges: Edges, reach: number) {
    this.edges = withWrappedCopies(edges, reach);
    this.reach = reach;
    this.root = { box: widened(boxAround(this.edges), reach), list: listAll(this.edges), inside: false };
    this.tree = new EdgeTree(this.root, (parent, box) => this.narrow(parent, box));
  }

  reaches(lon: number, lat: number): boolean {
    const patch = this.tree.patchAt(lon, lat);
    if (patch === null) return false;
    const { list } = patch;
    if (list.length === 0) return patch.inside;

    const { edges, reach } = this;
    const leastScale = leastLonScale(lat - reach, lat + reach);
    for (let i = 0; i < list.length; i++) {
      if (flatDistance(edges, list[i], lon, lat, leastScale) > reach) continue;
      if (flatDistance(edges, list[i], lon, lat, greatestLonScale(lat - reach, lat + reach)) <= reach)
        return true;
      if (reachesOnSphere(edges, list[i], lon, lat, reach)) return true;
    }
    return false;
  }

  /** Keeps the edges that may reach some of the box, unless one surely reaches all of it. */
  narrow(parent: Patch, box: Box): Patch {
    if (parent.list.length === 0) return { box, list: NO_EDGES, inside: parent.inside };
    const { edges, reach } = this;
    const lon = (box.minLon + box.maxLon) / 2;
    const lat = (box.minLat + box.maxLat) / 2;
    const leastScale = leastLonScale(box.minLat - reach, box.maxLat + reach);
    const greatestScale = greatestLonScale(box.minLat - reach, box.maxLat + reach);
    const leastRadius = Math.hypot((box.maxLon - lon) * leastScale, box.maxLat - lat);
    const greatestRadius = Math.hypot((box.maxLon - lon) * greatestScale, box.maxLat - lat);

    const kept: number[] = [];
    for (const at of parent.list) {
      const least = flatDistance(edges, at, lon, lat, leastScale);
      if (least > reach + leastRadius) continue;
      const isPoint = edges[at] === edges[at + 2] && edges[at + 1] === edges[at + 3];
      if (isPoint || least + greatestRadius <= reach) {
        const distance = isPoint
          ? arcBetween(lon, lat, edges[at], edges[at + 1])
          : flatDistance(edges, at, lon, lat, greatestScale);
        if (distance + greatestRadius <= reach) return { box, list: NO_EDGES, inside: true };
        if (isPoint && distance > reach + greatestRadius) continue;
      }
      kept.push(at);
    }
    return { box, list: kept.length > 0 ? new Int32Array(kept) : NO_EDGES, inside: false };
  }
}

function flatDistance(edges: Edges, at: number, lon: number, lat: number, lonScale: number): number {
  const x = (lon - edges[at]) * lonScale;
  const y = lat - edges[at + 1];
  const east = (edges[at + 2] - edges[at]) * lonScale;
  const north = edges[at + 3] - edges[at + 1];
  const ahead = x * east + y * north;
  const along = ahead <= 0 ? 0 : Math.min(1, ahead / (east * east + north * north));
  const offEast = x - along * east;
  const offNorth = y - along * north;
  return Math.sqrt(offEast * offEast + offNorth * offNorth);
}

/** An edge is no great circle, so its nearest point has no formula. This samples it, ever more closely. */
function reachesOnSphere(edges: Edges, at: number, lon: number, lat: number, reach: number): boolean {
  const east = edges[at + 2] - edges[at];
  const north = edges[at + 3] - edges[at + 1];
  const longest = Math.sqrt(east * east + north * north);
  if (arcBetween(lon, lat, edges[at], edges[at + 1]) - longest > reach) return false;

  let from = 0;
  let to = 1;
  for (let round = 0; round < REFINEMENTS; round++) {
    const step = (to - from) / SAMPLES;
    let nearest = Infinity;
    let best = from;
    for (let sample = 0; sample <= SAMPLES; sample++) {
      const along = from + sample * step;
      const arc = arcBetween(lon, lat, edges[at] + along * east, edges[at + 1] + along * north);
      if (arc <= reach) return true;
      if (arc < nearest) {
        nearest = arc;
        best = along;
      }
    }
    if (nearest - step * longest > reach) return false;
    from = Math.max(from, best - step);
    to = Math.min(to, best + step);
  }
  return false;
}
