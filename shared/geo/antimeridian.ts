/**
 * What a ring means where it meets the antimeridian. An edge whose ends are written over 180° apart may run
 * as written, across the map, or the short way, over ±180:
 *
 *    -180                   0                    180
 *      │   ●────────────────────────────────●    │      as written
 *      │───●                                ●────│      the short way
 *
 * It is read the short way. That is plainly right for a short crossing, and is otherwise a guess, so a new
 * fence that needs the guess is refused. An edge from 180 to -180 is a "seam edge": it is either the full
 * width of the map, as in a band round the globe, or has no width, as both numbers name one meridian.
 */
import type { Ring } from './ring.ts';

const MAX_CROSSING_DEGREES = 60;
/** A box that is taller than this, and nearly as wide as the map, is as likely to be the world as a strip. */
const MAX_STRIP_HEIGHT_DEGREES = 90;
/** Nor is a sliver a likely fence, if it is this tall and over ten times as tall as wide: it may be a band. */
const SLIVER_HEIGHT_DEGREES = 20;
/** Three positions evenly spread are the fewest that go round a pole. */
const MAX_CAP_EDGE_DEGREES = 120;
const POLAR_LAT = 60;

const HOW_TO_CROSS = 'cut the shape at ±180 into a MultiPolygon';

interface Edge {
  readonly fromLon: number;
  readonly fromLat: number;
  readonly toLon: number;
  readonly toLat: number;
}

const isOnSeam = (lon: number): boolean => Math.abs(lon) === 180;
const widthOf = ({ fromLon, toLon }: Edge): number => Math.abs(toLon - fromLon);
const shortWidthOf = (edge: Edge): number => Math.min(widthOf(edge), 360 - widthOf(edge));
const isSeamEdge = (edge: Edge): boolean => isOnSeam(edge.fromLon) && edge.toLon === -edge.fromLon;
/** Such an edge is a single point of the globe, whichever way it runs. */
const isAlongPole = ({ fromLat, toLat }: Edge): boolean => Math.abs(fromLat) === 90 && toLat === fromLat;
/** How many times these edges would go round the globe if each went the short way. */
const turnsBy = (edges: readonly Edge[]): number =>
  edges.reduce((turns, { fromLon, toLon }) => turns + Math.sign(fromLon - toLon), 0);

function edgesWiderThan(degrees: number, ring: Ring): Edge[] {
  const edges: Edge[] = [];
  for (let i = 0; i < ring.length; i += 2) {
    const next = (i + 2) % ring.length;
    if (Math.abs(ring[next] - ring[i]) > degrees)
      edges.push({ fromLon: ring[i], fromLat: ring[i + 1], toLon: ring[next], toLat: ring[next + 1] });
  }
  return edges;
}

function rangeOf(values: readonly number[]): [least: number, most: number] {
  return [
    values.reduce((a, b) => Math.min(a, b), Infinity),
    values.reduce((a, b) => Math.max(a, b), -Infinity),
  ];
}

/** The range of `measure` over the positions that are not on ±180. */
function rangeOffSeam(ring: Ring, measure: (lon: number, lat: number) => number): [number, number] {
  const values: number[] = [];
  for (let i = 0; i < ring.length; i += 2) if (!isOnSeam(ring[i])) values.push(measure(ring[i], ring[i + 1]));
  return rangeOf(values);
}

/** Whether the rest of the ring keeps to one side of a seam edge that is drawn across the whole map. */
function canSpanMap({ fromLon, fromLat, toLon, toLat }: Edge, ring: Ring): boolean {
  const latAt = (lon: number): number => fromLat + ((toLat - fromLat) * (lon - fromLon)) / (toLon - fromLon);
  const [least, most] = rangeOffSeam(ring, (lon, lat) => lat - latAt(lon));
  return least >= 0 !== most <= 0;
}

/** The width of the ring's seam edges, by which of the two readings closes it. */
function seamWidthOf(ring: Ring): 'full' | 'none' | 'unclear' {
  const wide = edgesWiderThan(180, ring);
  const seams = wide.filter(isSeamEdge);
  if (seams.every(isAlongPole)) return 'full';
  const [south, north] = rangeOffSeam(ring, (_, lat) => lat);
  if (south === Infinity) return 'full';

  const closesIfFull = turnsBy(wide.filter((edge) => !isSeamEdge(edge))) === 0;
  const closesIfNone = turnsBy(wide) === 0;
  // A ring that goes once round the globe needs one such edge to come back by.
  if (!closesIfNone)
    return closesIfFull && seams.length === 1 && canSpanMap(seams[0], ring) ? 'full' : 'unclear';
  // An edge from ±180 to 0 would turn round if its end changed sign.
  if (edgesWiderThan(179, ring).some((edge) => widthOf(edge) === 180)) return 'unclear';
  const [bottom, top] = rangeOf(seams.flatMap(({ fromLat, toLat }) => [fromLat, toLat]));
  const couldBeNotchedBand = closesIfFull && south > bottom && north < top;
  return couldBeNotchedBand ? 'unclear' : 'none';
}

/** The ring with one spelling of the antimeridian, if it has both and means no width between them. */
export function withSeamClosed(ring: Ring): Ring {
  if (seamWidthOf(ring) !== 'none') return ring;
  const [, east] = rangeOffSeam(ring, (lon) => lon);
  const seamLon = east > 0 ? 180 : -180;
  return ring.map((degrees, i) => (i % 2 === 0 && isOnSeam(degrees) ? seamLon : degrees));
}

function eitherWay(edge: Edge): string {
  const { fromLon, fromLat, toLon, toLat } = edge;
  const rounded = (degrees: number): number => Number(degrees.toFixed(6));
  // No part of the edge may be left 180° wide.
  const [first, second] = [1 / 3, 2 / 3].map(
    (part) =>
      `[${rounded(fromLon + part * (toLon - fromLon))}, ${rounded(fromLat + part * (toLat - fromLat))}]`,
  );
  const otherWay = isSeamEdge(edge)
    ? 'stay on the antimeridian'
    : `${rounded(shortWidthOf(edge))}° over the antimeridian`;
  return (
    `The edge from [${fromLon}, ${fromLat}] to [${toLon}, ${toLat}] is ambiguous: ` +
    `it could run ${rounded(widthOf(edge))}° across the map, or ${otherWay}. ` +
    `For the first, add positions along every such edge, here ${first} and ${second}. ` +
    `For the second, ${HOW_TO_CROSS}`
  );
}

/** Why the ring has two likely meanings, with how to write each. Undefined if it has one. */
export function ambiguityOf(ring: Ring): string | undefined {
  const wide = edgesWiderThan(180, ring);
  if (wide.length === 0) return undefined;
  const orCap = '. For a cap, run the ring along ±180 to the pole, at latitude 90 or -90, and back';
  const drawn = wide.filter((edge) => !isAlongPole(edge));
  const seam = drawn.find(isSeamEdge);
  if (seam && seamWidthOf(ring) === 'unclear') return eitherWay(seam) + orCap;

  const crossings = drawn.filter((edge) => !isSeamEdge(edge));
  const [south, north] = rangeOf(ring.filter((_, i) => i % 2 === 1));
  const tooWide = crossings.find((edge) => shortWidthOf(edge) > MAX_CROSSING_DEGREES);
  const closed = edgesWiderThan(180, withSeamClosed(ring)).filter((edge) => !isSeamEdge(edge));
  if (turnsBy(closed) === 0) {
    const height = north - south;
    const isSliver =
      height >= SLIVER_HEIGHT_DEGREES && crossings.every((edge) => height > 10 * shortWidthOf(edge));
    const isWorldBox = ring.length === 8 && (height > MAX_STRIP_HEIGHT_DEGREES || isSliver);
    const doubtful = isWorldBox ? crossings.at(0) : tooWide;
    return doubtful && eitherWay(doubtful);
  }

  const isPolar = south >= POLAR_LAT || north <= -POLAR_LAT;
  const isPlainCap =
    (south > 0 || north < 0) &&
    (isPolar || !tooWide) &&
    edgesWiderThan(MAX_CAP_EDGE_DEGREES, ring).every(
      (edge) => isAlongPole(edge) || shortWidthOf(edge) <= MAX_CAP_EDGE_DEGREES,
    );
  return isPlainCap ? undefined : eitherWay(tooWide ?? drawn.at(0) ?? wide[0]) + orCap;
}
