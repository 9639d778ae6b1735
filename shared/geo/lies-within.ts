import type { Area } from './area.ts';
import { type Box, boxAroundBoxes, halvesOf, widened } from './box.ts';
import { NO_EDGES, type Patch } from './edge-tree.ts';
import { Nearness } from './nearness.ts';
import { everyPiece, HAIR_DEGREES } from './pieces.ts';
import { type CellPositions, listedCells, Shape } from './shape.ts';
import { reachOf } from './sphere.ts';

/** In edges looked at. A box costs about as much as BOX_WORK of them. */
const MAX_WORK = 30_000_000;
const BOX_WORK = 100;

/**
 * Whether all that `inner` takes in, `outer` takes in too. Boundaries may coincide.
 * It errs toward false: a cell that is not in the table may turn up anywhere, and a rim that all but touches
 * the outer boundary, or a tangle of edges, may take too long to prove.
 */
export function liesWithin(inner: Area, outer: Area, cells: CellPositions): boolean {
  if (JSON.stringify(inner) === JSON.stringify(outer)) return true;
  const outside = new Shape(outer, cells);
  if (inner.kind !== 'cells') return shapeWithin(new Shape(inner, cells), outside);

  const granted = new Set(
    outer.kind === 'cells' && inner.bufferMeters <= outer.bufferMeters ? outer.cells : [],
  );
  const rest = { ...inner, cells: inner.cells.filter((id) => !granted.has(id)) };
  const known = listedCells(rest, cells);
  if (known.length < rest.cells.length) return false;
  if (inner.bufferMeters > 0) return shapeWithin(new Shape(rest, cells), outside);
  return known.every((index) => outside.contains(cells.lons[index], cells.lats[index]));
}

function shapeWithin(inner: Shape, outer: Shape): boolean {
  if (inner.edges.length === 0) return true;
  if (!outer.polygons && outer.reachMeters === 0) return false;
  const window = windowAround(inner);
  // These two settle shared boundaries, which halving boxes never could.
  if (!inner.polygons && everyDiscWithin(inner, outer)) return true;
  if (inner.polygons && outer.polygons && inner.reachMeters <= outer.reachMeters) {
    if (polygonsWithin(inner, outer, window)) return true;
  }
  return everyBoxWithin(inner, outer, window);
}

function windowAround(shape: Shape): Box {
  const box = widened(boxAroundBoxes(shape.boxes), 100 * HAIR_DEGREES);
  return { ...box, minLon: Math.max(-180, box.minLon), maxLon: Math.min(180, box.maxLon) };
}

function everyDiscWithin(inner: Shape, outer: Shape): boolean {
  const spareMeters = outer.reachMeters - inner.reachMeters;
  if (spareMeters < 0) return false;
  const spare = new Nearness(outer.edges, reachOf(spareMeters));
  for (let at = 0; at < inner.edges.length; at += 4) {
    const [lon, lat] = inner.edges.subarray(at, at + 2);
    if (!outer.inPolygons(lon, lat) && !spare.reaches(lon, lat)) return false;
  }
  return true;
}

function polygonsWithin(inner: Shape, outer: Shape, window: Box): boolean {
  return everyPiece([inner.edges, outer.edges], window, ({ source, middle, sides }) => {
    const strays = sides.filter((side) => !outer.inPolygons(...side));
    if (strays.some((side) => inner.inPolygons(...side))) return false;
    // A spike has no ground on either side, but its boundary is inside all the same.
    return source !== 0 || strays.length < sides.length || outer.inPolygons(...middle);
  });
}

/** Halves boxes until each is clear of `inner` or covered by `outer`. */
function everyBoxWithin(inner: Shape, outer: Shape, window: Box): boolean {
  const outline = outlineOf(outer, window);
  if (!outline) return false;
  let work = 0;

  const isWithin = (box: Box, nearInner: Patch, nearOuter: Patch, nearOutline: Patch): boolean => {
    work += BOX_WORK + nearInner.list.length + nearOuter.list.length + nearOutline.list.length;
    const lon = (box.minLon + box.maxLon) / 2;
    const lat = (box.minLat + box.maxLat) / 2;

    const taken = inner.nearness.narrow(nearInner, box);
    if (taken.list.length === 0 && !taken.inside && !inner.inPolygons(lon, lat)) return true;
    const buffered = outer.nearness.narrow(nearOuter, box);
    if (buffered.inside) return true;
    const crossed = outline.narrow(nearOutline, box);
    if (crossed.list.length === 0 && outer.inPolygons(lon, lat)) return true;

    if (work > MAX_WORK || box.maxLon - box.minLon + (box.maxLat - box.minLat) < HAIR_DEGREES) return false;
    if (!outer.contains(lon, lat) && inner.contains(lon, lat)) return false;
    return halvesOf(box).every((half) => isWithin(half, taken, buffered, crossed));
  };
  const buffer = outer.reachMeters > 0 ? outer.nearness.root : { box: window, list: NO_EDGES, inside: false };
  return isWithin(window, inner.nearness.root, buffer, outline.root);
}

/** The true boundary of the polygons' union, without the borders that they share or that lie within another. */
function outlineOf(shape: Shape, window: Box): Nearness | undefined {
  const exposed: number[] = [];
  const isComplete =
    !shape.polygons ||
    everyPiece([shape.edges], window, ({ ends, sides }) => {
      if (sides.some((side) => !shape.inPolygons(...side))) exposed.push(...ends);
      return true;
    });
  return isComplete ? new Nearness(Float64Array.from(exposed), 0) : undefined;
}
