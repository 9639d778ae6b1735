import { leastLonScale } from './sphere.ts';

/** Its edges are included. It never wraps: what lies across the antimeridian takes two boxes. */
export interface Box {
  readonly minLon: number;
  readonly minLat: number;
  readonly maxLon: number;
  readonly maxLat: number;
}

/** Around lon, lat, lon, lat … */
export function boxAround(coordinates: ArrayLike<number>): Box {
  const box = { minLon: Infinity, minLat: Infinity, maxLon: -Infinity, maxLat: -Infinity };
  for (let i = 0; i < coordinates.length; i += 2) {
    box.minLon = Math.min(box.minLon, coordinates[i]);
    box.maxLon = Math.max(box.maxLon, coordinates[i]);
    box.minLat = Math.min(box.minLat, coordinates[i + 1]);
    box.maxLat = Math.max(box.maxLat, coordinates[i + 1]);
  }
  return box;
}

export function boxAroundBoxes(boxes: readonly Box[]): Box {
  return boxAround(boxes.flatMap((box) => [box.minLon, box.minLat, box.maxLon, box.maxLat]));
}

export function boxHolds(box: Box, lon: number, lat: number): boolean {
  return lon >= box.minLon && lon <= box.maxLon && lat >= box.minLat && lat <= box.maxLat;
}

export function boxesMeet(a: Box, b: Box): boolean {
  return a.minLon <= b.maxLon && a.maxLon >= b.minLon && a.minLat <= b.maxLat && a.maxLat >= b.minLat;
}

/** Takes in all that is within `reach` degrees of arc. It may run past ±180. */
export function widened(box: Box, reach: number): Box {
  const minLat = Math.max(-90, box.minLat - reach);
  const maxLat = Math.min(90, box.maxLat + reach);
  const lonReach = Math.min(180, reach / leastLonScale(minLat, maxLat));
  return { minLon: box.minLon - lonReach, minLat, maxLon: box.maxLon + lonReach, maxLat };
}

/** The same ground as boxes within ±180. A box that touches one of those meridians touches the other too. */
export function wrapped(box: Box): Box[] {
  if (box.maxLon - box.minLon >= 360) return [{ ...box, minLon: -180, maxLon: 180 }];
  return [0, -360, 360]
    .map((shift) => ({
      ...box,
      minLon: Math.max(-180, box.minLon + shift),
      maxLon: Math.min(180, box.maxLon + shift),
    }))
    .filter(({ minLon, maxLon }) => minLon <= maxLon);
}

/** Cut across the longer side. */
export function halvesOf({ minLon, minLat, maxLon, maxLat }: Box): [Box, Box] {
  const isWide = maxLon - minLon > maxLat - minLat;
  const lon = (minLon + maxLon) / 2;
  const lat = (minLat + maxLat) / 2;
  return [
    { minLon, minLat, maxLon: isWide ? lon : maxLon, maxLat: isWide ? maxLat : lat },
    { minLon: isWide ? lon : minLon, minLat: isWide ? minLat : lat, maxLon, maxLat },
  ];
}
