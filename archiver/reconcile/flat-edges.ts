/**
 * Polygons as edges in a plane that runs on past ±180. It follows the same rules of the antimeridian and the poles
 * as the matcher's geometry, and is written apart from it so that each checks the other.
 */

type Point = readonly [x: number, y: number];

const isOnAntimeridian = ([x]: Point): boolean => Math.abs(x) === 180;
const stepsOf = (path: readonly Point[]): [Point, Point][] => path.slice(1).map((to, at) => [path[at], to]);
const endsWhereItBegan = (path: readonly Point[]): boolean => path[0][0] === path[path.length - 1][0];

/** Each step goes the short way, but for one between 180 and -180 if that is to span the map. */
function unrolled(ring: readonly Point[], spansMap: boolean): Point[] {
  let shift = 0;
  const later = stepsOf(ring).map(([from, to]): Point => {
    const isKept = spansMap && isOnAntimeridian(from) && isOnAntimeridian(to);
    if (Math.abs(to[0] - from[0]) > 180 && !isKept) shift += 360 * Math.sign(from[0] - to[0]);
    return [to[0] + shift, to[1]];
  });
  return [ring[0], ...later];
}

/** Whether the ring's steps between 180 and -180 only spell one meridian in two ways. */
function staysOnAntimeridian(ring: readonly Point[]): boolean {
  const steps = stepsOf(ring);
  const jumps = steps.filter(([from, to]) => Math.abs(to[0] - from[0]) === 360);
  const inland = ring.filter((point) => !isOnAntimeridian(point));
  if (inland.length === 0 || jumps.every(([from, to]) => Math.abs(from[1] + to[1]) === 180)) return false;
  if (!endsWhereItBegan(unrolled(ring, false))) return false;
  if (steps.some(([from, to]) => Math.abs(to[0] - from[0]) === 180)) return false;
  // A band round the globe with a notch in its side has all its other points between its top and its bottom.
  const jumpYs = jumps.flat().map(([, y]) => y);
  const bottom = jumpYs.reduce((a, b) => Math.min(a, b));
  const top = jumpYs.reduce((a, b) => Math.max(a, b));
  return !(endsWhereItBegan(unrolled(ring, true)) && inland.every(([, y]) => y > bottom && y < top));
}

/** The way back for a path that has gone round the globe: over the pole on the side of its mean latitude. */
function overPole(path: readonly Point[]): Point[] {
  const [first, last] = [path[0], path[path.length - 1]];
  const area = stepsOf(path).reduce((sum, [from, to]) => sum + (to[0] - from[0]) * (from[1] + to[1]), 0);
  const poleY = area / (last[0] - first[0]) >= 0 ? 90 : -90;
  return [last, [last[0], poleY], [first[0], poleY], first];
}

/** The two edges that lead to a pole and back are no part of the rim, so no buffer is measured from them. */
export function* edgesOf(polygons: number[][][]): Iterable<object> {
  for (const [polygon, rings] of polygons.entries()) {
    for (const [ring, numbers] of rings.entries()) {
      const points = Array.from(
        { length: numbers.length / 2 },
        (_, at): Point => [numbers[2 * at], numbers[2 * at + 1]],
      );
      const closed = [...points, points[0]];
      const path = unrolled(closed, !staysOnAntimeridian(closed));
      for (const [[x1, y1], [x2, y2]] of stepsOf(path)) yield { polygon, ring, is_rim: true, x1, y1, x2, y2 };
      if (endsWhereItBegan(path)) continue;
      for (const [[x1, y1], [x2, y2]] of stepsOf(overPole(path)))
        yield { polygon, ring, is_rim: x1 !== x2, x1, y1, x2, y2 };
    }
  }
}
