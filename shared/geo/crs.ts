import library, { type Gcoord } from 'gcoord';
import { clamped } from './position.ts';

// The package's types describe its CommonJS build, in which the default export lies one level deeper.
const gcoord = library as unknown as Gcoord;

export const CRS_NAMES = ['wgs84', 'gcj02', 'bd09'] as const;
export type Crs = (typeof CRS_NAMES)[number];

export function toWgs84(lon: number, lat: number, crs: Crs): [number, number] {
  if (crs === 'wgs84') return [lon, lat];
  const from = crs === 'gcj02' ? gcoord.GCJ02 : gcoord.BD09;
  const [wgsLon, wgsLat] = gcoord.transform<[number, number]>([lon, lat], from, gcoord.WGS84);
  return [rounded(wgsLon, 180), rounded(wgsLat, 90)];
}

/** To about a millimetre: the conversion is no finer, and the digits would only be stored. */
function rounded(degrees: number, limit: number): number {
  return clamped(Math.round(degrees * 1e8) / 1e8, limit);
}
