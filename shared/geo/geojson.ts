import { InputError, type InputPath } from '../input-error.ts';
import { isJsonObject, type JsonObject } from '../json.ts';
import { ambiguityOf, withSeamClosed } from './antimeridian.ts';
import { boxAround, boxesMeet } from './box.ts';
import { type Edges, joinEdges, loopsOf, turnsOf } from './edges.ts';
import { hasArea } from './has-area.ts';
import { clamped, isOnGlobe, offGlobeError } from './position.ts';
import type { Polygon, Ring } from './ring.ts';
import { RingLocator } from './ring-locator.ts';

const GEOMETRY_LIMITS = { vertices: 500_000, rings: 50_000, nestedCollections: 8 } as const;

/** WGS 84, and the national datums that agree with it to a metre or two. */
const DEGREE_CRS = /(CRS:?8[34]|\D(4326|4979|4490|4269|4258|4283|7844|4612|6668|4674|4617|4167)|WGS.?84)$/i;
const NOT_AREAS = ['Point', 'MultiPoint', 'LineString', 'MultiLineString'];

/** Takes a likely mistake, in a shape that can be read all the same. It may throw. */
export type OnDoubt = (doubt: InputError) => void;

interface Found {
  readonly onDoubt: OnDoubt;
  readonly polygons: { rings: unknown[]; path: InputPath }[];
  vertices: number;
  rings: number;
}

/** The polygons of any GeoJSON, without altitudes, repeated positions, and parts that enclose nothing. */
export function readPolygons(geojson: unknown, path: InputPath, onDoubt: OnDoubt): Polygon[] {
  const found: Found = { onDoubt, polygons: [], vertices: 0, rings: 0 };
  collect(geojson, path, 0, found);
  if (found.rings === 0) throw new InputError('The geometry has no area: it holds no polygon', path);

  const polygons = found.polygons.flatMap((polygon) => readPolygon(polygon.rings, polygon.path, onDoubt));
  if (polygons.length > 0) return polygons;
  throw new InputError('The geometry has no area: its positions lie on a line, or its holes cover it', path);
}

/** Finds and counts the polygons, so that too much is refused before any is read. */
function collect(object: unknown, path: InputPath, depth: number, found: Found): void {
  if (!isJsonObject(object)) throw new InputError('Expected a GeoJSON object', path);
  if (depth > GEOMETRY_LIMITS.nestedCollections)
    throw new InputError('Collections are nested too deeply', path);
  checkCrs(object, path);

  const { type } = object;
  if (type === 'Feature') {
    if (object.geometry === undefined)
      found.onDoubt(new InputError('A Feature needs a geometry, or null for none', [...path, 'geometry']));
    else if (object.geometry !== null) collect(object.geometry, [...path, 'geometry'], depth + 1, found);
  } else if (type === 'FeatureCollection' || type === 'GeometryCollection') {
    const key = type === 'FeatureCollection' ? 'features' : 'geometries';
    for (const [i, member] of listAt(object[key], [...path, key]).entries()) {
      if (member !== null) collect(member, [...path, key, i], depth + 1, found);
    }
  } else if (type === 'Polygon') {
    addPolygon(object.coordinates, [...path, 'coordinates'], found);
  } else if (type === 'MultiPolygon') {
    for (const [i, rings] of listAt(object.coordinates, [...path, 'coordinates']).entries()) {
      addPolygon(rings, [...path, 'coordinates', i], found);
    }
  } else if (typeof type === 'string' && NOT_AREAS.includes(type)) {
    throw new InputError(`A ${type} has no area: use a Polygon, or a circle around a point`, [
      ...path,
      'type',
    ]);
  } else {
    const types = 'Polygon, MultiPolygon, Feature, FeatureCollection or GeometryCollection';
    throw new InputError(`Expected the type ${types}`, [...path, 'type']);
  }
}

/** Older GeoJSON may name its coordinate system. */
function checkCrs({ crs }: JsonObject, path: InputPath): void {
  if (!isJsonObject(crs) || !isJsonObject(crs.properties)) return;
  const { name, code } = crs.properties;
  const named = typeof code === 'number' ? `EPSG:${code}` : name;
  if (typeof named !== 'string' || DEGREE_CRS.test(named.trim())) return;
  throw new InputError(
    `The coordinates are in ${named.slice(0, 80)}, which is projected or on another datum. Export them as WGS 84 (EPSG:4326)`,
    [...path, 'crs'],
  );
}

function addPolygon(coordinates: unknown, path: InputPath, found: Found): void {
  const rings = listAt(coordinates, path);
  for (const [i, ring] of rings.entries()) {
    found.vertices += listAt(ring, [...path, i]).length;
    found.rings++;
    for (const what of ['vertices', 'rings'] as const) {
      if (found[what] <= GEOMETRY_LIMITS[what]) continue;
      throw new InputError(`A fence can have at most ${GEOMETRY_LIMITS[what]} ${what}: simplify it`, path);
    }
  }
  if (rings.length > 0) found.polygons.push({ rings, path });
}

function readPolygon(given: readonly unknown[], path: InputPath, onDoubt: OnDoubt): Polygon[] {
  const rings = given.map((positions, i) => {
    const ring = readRing(positions, [...path, i], onDoubt);
    const loops = loopsOf(ring);
    return { ring, edges: joinEdges(loops), boxes: loops.map(boxAround), path: [...path, i] };
  });
  const [shell] = rings;
  const holes = rings.slice(1).filter(({ edges }) => hasArea([edges]));
  const outside = (holePath: InputPath): InputError =>
    new InputError('This hole lies outside its polygon. Separate areas take a MultiPolygon', holePath);
  for (const hole of holes) {
    if (!hole.boxes.some((box) => shell.boxes.some((shellBox) => boxesMeet(box, shellBox))))
      throw outside(hole.path);
  }
  const kept = [shell, ...holes];
  if (!hasArea(kept.map(({ edges }) => edges))) {
    if (holes.length > 0 && hasArea([shell.edges]))
      onDoubt(
        new InputError('This polygon has no area, as its holes cover it. The outer ring comes first', path),
      );
    return [];
  }
  if (holes.length > 0) {
    const locator = new RingLocator(shell.edges);
    for (const hole of holes) if (!reachesInto(hole.edges, locator)) onDoubt(outside(hole.path));
  }
  return [kept.map(({ ring }) => ring)];
}

/** Judged at the start and the middle of each edge, so that a strip that is cut right across counts. */
function reachesInto(edges: Edges, shell: RingLocator): boolean {
  for (let at = 0; at < edges.length; at += 4) {
    const [lon, lat, toLon, toLat] = edges.subarray(at, at + 4);
    if (shell.locate(lon, lat) !== 'outside') return true;
    if (shell.locate((lon + toLon) / 2, (lat + toLat) / 2) !== 'outside') return true;
  }
  return false;
}

function readRing(positions: unknown, path: InputPath, onDoubt: OnDoubt): Ring {
  const ring: Ring = [];
  for (const [i, position] of listAt(positions, path).entries()) {
    if (!Array.isArray(position) || typeof position[0] !== 'number' || typeof position[1] !== 'number') {
      const hint =
        'Expected [longitude, latitude] as numbers. A Polygon is a list of rings, each a list of these';
      throw new InputError(hint, [...path, i]);
    }
    if (!isOnGlobe(position[0], position[1])) throw offGlobeError(position[0], position[1], [...path, i]);
    const lon = clamped(position[0], 180);
    const lat = clamped(position[1], 90);
    if (lon !== ring.at(-2) || lat !== ring.at(-1)) ring.push(lon, lat);
  }
  if (ring.length > 2 && ring[0] === ring.at(-2) && ring[1] === ring.at(-1)) ring.length -= 2;

  const { least, most } = turnsOf(ring);
  if (most - least > 2) throw new InputError('This ring winds round the globe more than twice', path);
  const ambiguity = ambiguityOf(ring);
  if (ambiguity !== undefined) onDoubt(new InputError(ambiguity, path));
  return withSeamClosed(ring);
}

function listAt(value: unknown, path: InputPath): unknown[] {
  if (!Array.isArray(value)) throw new InputError('Expected a list', path);
  return value;
}
