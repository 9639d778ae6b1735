import { normalizeArea } from '../../shared/geo/area.ts';

export const METERS_PER_DEGREE = (6_371_008.8 * Math.PI) / 180;

export const rectangle = (west, south, east, north) => [
  [west, south],
  [east, south],
  [east, north],
  [west, north],
  [west, south],
];
export const polygon = (...coordinates) => ({ geometry: { type: 'Polygon', coordinates } });
export const multiPolygon = (...coordinates) => ({ geometry: { type: 'MultiPolygon', coordinates } });
export const circle = (lon, lat, radiusMeters) => ({ circle: { lon, lat, radiusMeters } });

/** Goes through JSON, as a stored area does. */
export const areaOf = (fence) =>
  JSON.parse(JSON.stringify(normalizeArea({ crs: 'wgs84', bufferMeters: 0, ...fence })));

/** From `{id: [lon, lat]}`. */
export function cellTable(positions = {}) {
  const ids = Object.keys(positions);
  return {
    size: ids.length,
    indexOf: (id) => ids.indexOf(id),
    lons: Float64Array.from(ids, (id) => positions[id][0]),
    lats: Float64Array.from(ids, (id) => positions[id][1]),
  };
}
