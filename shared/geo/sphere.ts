const EARTH_RADIUS_METERS = 6_371_008.8;
const RADIANS = Math.PI / 180;
/** Rounding must not push a position that is on a rim outside it. */
const RIM_METERS = 1e-6;

export const KILOMETERS_PER_DEGREE = (EARTH_RADIUS_METERS * RADIANS) / 1000;

/** A radius or a buffer as degrees of arc, its rim included. */
export function reachOf(meters: number): number {
  return (meters + RIM_METERS) / EARTH_RADIUS_METERS / RADIANS;
}

/** The great-circle distance, in degrees of arc. */
export function arcBetween(lon1: number, lat1: number, lon2: number, lat2: number): number {
  const north = Math.sin(((lat2 - lat1) * RADIANS) / 2);
  const east = Math.sin(((lon2 - lon1) * RADIANS) / 2);
  const haversine = north * north + lonScaleAt(lat1) * lonScaleAt(lat2) * east * east;
  return (2 * Math.asin(Math.min(1, Math.sqrt(haversine)))) / RADIANS;
}

/** The arc of one degree of longitude. */
function lonScaleAt(lat: number): number {
  return Math.cos(lat * RADIANS);
}

/** The least such arc between two latitudes. */
export function leastLonScale(minLat: number, maxLat: number): number {
  return lonScaleAt(Math.min(90, Math.max(-minLat, maxLat)));
}

export function greatestLonScale(minLat: number, maxLat: number): number {
  return lonScaleAt(Math.max(0, minLat, -maxLat));
}
