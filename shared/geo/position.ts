import { InputError, type InputPath } from '../input-error.ts';

/** Exports that were cut at the antimeridian often overshoot it, as in 180.00000000000006. */
const OVERSHOOT_DEGREES = 1e-6;

export function isOnGlobe(lon: number, lat: number): boolean {
  return Math.abs(lon) <= 180 + OVERSHOOT_DEGREES && Math.abs(lat) <= 90 + OVERSHOOT_DEGREES;
}

/** Names the likely cause of a position that is not on the globe. */
export function offGlobeError(lon: number, lat: number, path: InputPath): InputError {
  if (isOnGlobe(lat, lon)) {
    return new InputError(
      `Latitude ${lat} is beyond ±90: longitude and latitude look swapped. The order is longitude, latitude`,
      path,
    );
  }
  if (Math.abs(lon) <= 360 && Math.abs(lat) <= 90) {
    return new InputError(`Longitude ${lon} is beyond ±180: write it as ${lon - 360 * Math.sign(lon)}`, path);
  }
  return new InputError(
    `[${lon}, ${lat}] is not in degrees: the coordinates look projected. Export them as WGS 84 (EPSG:4326)`,
    path,
  );
}

export function clamped(degrees: number, limit: number): number {
  return Math.max(-limit, Math.min(limit, degrees));
}
