import { withSeamClosed } from './antimeridian.ts';
import { type Box, boxAround, boxesMeet, widened } from './box.ts';
import type { Ring } from './ring.ts';

/** Segments that are straight in lon/lat, four numbers each: lon, lat, lon, lat. A point has equal ends. */
export type Edges = Float64Array;
/** Some of the edges, each as the offset of its first number. */
export type EdgeList = Int32Array;

export function listAll(edges: Edges): EdgeList {
  const list = new Int32Array(edges.length / 4);
  for (let i = 0; i < list.length; i++) list[i] = i * 4;
  return list;
}

export function joinEdges(parts: readonly Edges[]): Edges {
  if (parts.length === 1) return parts[0];
  const joined = new Float64Array(parts.reduce((length, part) => length + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    joined.set(part, offset);
    offset += part.length;
  }
  return joined;
}

export function boxOfEdge(edges: Edges, at: number): Box {
  return {
    minLon: Math.min(edges[at], edges[at + 2]),
    minLat: Math.min(edges[at + 1], edges[at + 3]),
    maxLon: Math.max(edges[at], edges[at + 2]),
    maxLat: Math.max(edges[at + 1], edges[at + 3]),
  };
}

export function edgesMeeting(edges: Edges, box: Box): Edges {
  const kept: number[] = [];
  for (let at = 0; at < edges.length; at += 4) {
    if (boxesMeet(boxOfEdge(edges, at), box))
      kept.push(edges[at], edges[at + 1], edges[at + 2], edges[at + 3]);
  }
  return Float64Array.from(kept);
}

/** Adds copies 360° to the side where they reach round the antimeridian, so that no query has to wrap. */
export function withWrappedCopies(edges: Edges, reach: number): Edges {
  const { minLon, maxLon } = widened(boxAround(edges), reach);
  const shifted = (shift: number): Edges => edges.map((value, i) => (i % 2 === 0 ? value + shift : value));
  return joinEdges([
    edges,
    ...(maxLon >= 180 ? [shifted(-360)] : []),
    ...(minLon <= -180 ? [shifted(360)] : []),
  ]);
}

/** How many times the ring has crossed the antimeridian eastward, at each position and back at the first. */
export function turnsOf(ring: Ring): { turns: Int32Array; least: number; most: number } {
  const turns = new Int32Array(ring.length / 2 + 1);
  let least = 0;
  let most = 0;
  for (let i = 1; i < turns.length; i++) {
    const from = ring[2 * i - 2];
    const to = ring[(2 * i) % ring.length];
    const goesShortWay = Math.abs(to - from) > 180 && !(Math.abs(from) === 180 && Math.abs(to) === 180);
    turns[i] = turns[i - 1] + (goesShortWay ? Math.sign(from - to) : 0);
    least = Math.min(least, turns[i]);
    most = Math.max(most, turns[i]);
  }
  return { turns, least, most };
}

/**
 * A ring as closed loops in the plane, to be read even-odd together. One that crosses the antimeridian is laid
 * down once for each side, so every position keeps its exact coordinates in one of the loops.
 */
export function loopsOf(given: Ring): Edges[] {
  let ring = withSeamClosed(given);
  let { turns, least, most } = turnsOf(ring);
  const circlesPole = turns[turns.length - 1] !== 0;
  const poleLat = circlesPole ? enclosedPole(ring, turns) : 0;
  if (circlesPole) {
    ring = startingNearest(ring, poleLat);
    ({ turns, least, most } = turnsOf(ring));
  }

  const loops: Edges[] = [];
  for (let side = least; side <= most; side++) {
    const loop = new Float64Array(ring.length * 2);
    for (let i = 0; i < ring.length; i += 2) {
      const next = (i + 2) % ring.length;
      loop[2 * i] = ring[i] + 360 * (turns[i / 2] - side);
      loop[2 * i + 1] = ring[i + 1];
      loop[2 * i + 2] = ring[next] + 360 * (turns[i / 2 + 1] - side);
      loop[2 * i + 3] = ring[next + 1];
    }
    loops.push(circlesPole ? closedOverPole(loop, poleLat) : loop);
  }
  return loops;
}

/** A ring round the globe parts two caps. It means the smaller. */
function enclosedPole(ring: Ring, turns: Int32Array): number {
  let weightedLat = 0;
  for (let i = 0; i < ring.length; i += 2) {
    const next = (i + 2) % ring.length;
    const eastward = ring[next] - ring[i] + 360 * (turns[i / 2 + 1] - turns[i / 2]);
    weightedLat += eastward * (ring[i + 1] + ring[next + 1]);
  }
  return weightedLat * turns[turns.length - 1] >= 0 ? 90 : -90;
}

/** From there, the seam to the pole lies wholly within the cap. */
function startingNearest(ring: Ring, poleLat: number): Ring {
  let start = 0;
  for (let i = 0; i < ring.length; i += 2) if (ring[i + 1] * poleLat > ring[start + 1] * poleLat) start = i;
  return ring.slice(start).concat(ring.slice(0, start));
}

function closedOverPole(path: Edges, poleLat: number): Edges {
  const [startLon, lat] = path;
  const endLon = path[path.length - 2];
  return joinEdges([
    path,
    Float64Array.of(endLon, lat, endLon, poleLat),
    Float64Array.of(endLon, poleLat, startLon, poleLat),
    Float64Array.of(startLon, poleLat, startLon, lat),
  ]);
}
