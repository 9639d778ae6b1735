// Edges cut wherever they meet divide the plane into faces, each wholly in or out of every polygon that they
// came from. Every face borders some piece. So a look to either side of each piece sees every face:
//
//        ╲   ·   ╱
//     ────╳─────╳────      · a position just beside the middle of a piece
//          ╲ · ╱

import Flatbush from 'flatbush';
import { type Box, boxHolds } from './box.ts';
import { boxOfEdge, type Edges, edgesMeeting, joinEdges, withWrappedCopies } from './edges.ts';

/** About 0.1 mm. A face thinner than this is taken for rounding. */
export const HAIR_DEGREES = 1e-9;
const MAX_EDGE_PAIRS = 5_000_000;

type Position = readonly [lon: number, lat: number];

export interface Piece {
  /** Which of the given sets of edges it is from, or one past them for the window's frame. */
  readonly source: number;
  readonly ends: readonly [number, number, number, number];
  readonly middle: Position;
  readonly sides: readonly Position[];
}

/** Whether `holds` is true of every piece within the window. False too if the edges are too tangled to tell. */
export function everyPiece(
  sources: readonly Edges[],
  window: Box,
  holds: (piece: Piece) => boolean,
): boolean {
  const sets = [
    ...sources.map((edges) => edgesMeeting(withWrappedCopies(edges, 0), window)),
    frameOf(window),
  ];
  const edges = joinEdges(sets);
  const index = new Flatbush(edges.length / 4);
  for (let at = 0; at < edges.length; at += 4) {
    const box = boxOfEdge(edges, at);
    index.add(box.minLon, box.minLat, box.maxLon, box.maxLat);
  }
  index.finish();

  let pairs = 0;
  let at = 0;
  for (const [source, set] of sets.entries()) {
    for (const end = at + set.length; at < end; at += 4) {
      const box = boxOfEdge(edges, at);
      const neighbours = index.search(box.minLon, box.minLat, box.maxLon, box.maxLat);
      pairs += neighbours.length;
      if (pairs > MAX_EDGE_PAIRS) return false;

      const cuts = cutsOf(edges, at, neighbours);
      for (let i = 1; i < cuts.length; i++) {
        const piece = pieceOf(edges, at, cuts[i - 1], cuts[i], source);
        if (piece && boxHolds(window, ...piece.middle) && !holds(piece)) return false;
      }
    }
  }
  return true;
}

function frameOf({ minLon: west, minLat: south, maxLon: east, maxLat: north }: Box): Edges {
  return joinEdges([
    Float64Array.of(west, south, east, south),
    Float64Array.of(east, south, east, north),
    Float64Array.of(east, north, west, north),
    Float64Array.of(west, north, west, south),
  ]);
}

/** Fractions of the edge, from 0 to 1. A needless cut does no harm, so near misses count. */
function cutsOf(edges: Edges, at: number, neighbours: readonly number[]): number[] {
  const east = edges[at + 2] - edges[at];
  const north = edges[at + 3] - edges[at + 1];
  const cuts = [0, 1];
  for (const neighbour of neighbours) {
    const other = neighbour * 4;
    const otherEast = edges[other + 2] - edges[other];
    const otherNorth = edges[other + 3] - edges[other + 1];
    const x = edges[other] - edges[at];
    const y = edges[other + 1] - edges[at + 1];
    // Parallel edges give no finite fraction. Where one leaves the other, its next edge makes the cut.
    const cross = east * otherNorth - north * otherEast;
    const along = (x * otherNorth - y * otherEast) / cross;
    const alongOther = (x * north - y * east) / cross;
    if (along > 0 && along < 1 && alongOther > -0.001 && alongOther < 1.001) cuts.push(along);
  }
  return cuts.sort((a, b) => a - b);
}

function pieceOf(edges: Edges, at: number, from: number, to: number, source: number): Piece | undefined {
  const east = edges[at + 2] - edges[at];
  const north = edges[at + 3] - edges[at + 1];
  const length = Math.sqrt(east * east + north * north);
  if ((to - from) * length < HAIR_DEGREES / 100) return undefined;

  const along = (fraction: number): Position => [
    edges[at] + fraction * east,
    edges[at + 1] + fraction * north,
  ];
  const middle = along((from + to) / 2);
  const beside = (offset: number): Position => {
    const lon = middle[0] - (offset * north) / length;
    const lat = middle[1] + (offset * east) / length;
    return [Math.abs(lon) > 180 ? lon - 360 * Math.sign(lon) : lon, Math.max(-90, Math.min(90, lat))];
  };
  const sides = [beside(HAIR_DEGREES), beside(-HAIR_DEGREES)];
  return { source, ends: [...along(from), ...along(to)], middle, sides };
}
