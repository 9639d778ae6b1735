import { InputError } from '../input-error.ts';
import { type Crs, toWgs84 } from './crs.ts';
import { type OnDoubt, readPolygons } from './geojson.ts';
import { clamped, isOnGlobe, offGlobeError } from './position.ts';
import type { Ring } from './ring.ts';

/** Has exactly one of `geometry`, `circle` and `cells`. */
export interface AreaInput {
  geometry?: unknown;
  circle?: { lon: number; lat: number; radiusMeters: number };
  cells?: string[];
  crs: Crs;
  bufferMeters: number;
}

/** Plain JSON, in WGS 84. A polygon is a shell and its holes, each as lon, lat, lon, lat … and not closed. */
export type Area =
  | { kind: 'polygons'; polygons: number[][][]; bufferMeters: number }
  | { kind: 'circle'; lon: number; lat: number; radiusMeters: number; bufferMeters: number }
  | { kind: 'cells'; cells: string[]; bufferMeters: number };

/** Reads an area that is being given. An InputError's path starts at `geometry`, `circle` or `cells`. */
export function normalizeArea(input: AreaInput): Area {
  return readArea(input, (doubt) => {
    throw doubt;
  });
}

/** Reads an area that was accepted before, as a grant's was. Nobody is there to settle a doubt about it. */
export function storedArea(input: AreaInput): Area {
  return readArea(input, () => {});
}

function readArea({ geometry, circle, cells, crs, bufferMeters }: AreaInput, onDoubt: OnDoubt): Area {
  if (cells) {
    if (cells.length === 0) throw new InputError('The list of cells is empty', ['cells']);
    return { kind: 'cells', cells: [...new Set(cells)], bufferMeters };
  }
  if (circle) {
    const { radiusMeters } = circle;
    if (!isOnGlobe(circle.lon, circle.lat)) throw offGlobeError(circle.lon, circle.lat, ['circle']);
    if (!(radiusMeters > 0)) {
      throw new InputError('The circle has no area: its radius must be more than 0', [
        'circle',
        'radiusMeters',
      ]);
    }
    const [lon, lat] = toWgs84(clamped(circle.lon, 180), clamped(circle.lat, 90), crs);
    return { kind: 'circle', lon, lat, radiusMeters, bufferMeters };
  }
  const polygons = readPolygons(geometry, ['geometry'], onDoubt).map((rings) =>
    rings.map((ring) => inWgs84(ring, crs)),
  );
  return { kind: 'polygons', polygons, bufferMeters };
}

function inWgs84(ring: Ring, crs: Crs): Ring {
  if (crs === 'wgs84') return ring;
  const converted: Ring = [];
  for (let i = 0; i < ring.length; i += 2) converted.push(...toWgs84(ring[i], ring[i + 1], crs));
  return converted;
}
