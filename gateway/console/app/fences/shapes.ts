/** Between a fence's body and what a map shows. */
import gcoord from 'gcoord';
import type { Feature, GeoJSON, Polygon, Position } from 'geojson';
import type { Body } from '../api/client.ts';

export type FenceBody = Body<'PUT /v1/fences/{id}'>;
export type Shape = Pick<FenceBody, 'geometry' | 'circle' | 'cells' | 'crs'>;
export type Bounds = [west: number, south: number, east: number, north: number];

const METERS_PER_DEGREE = (6_371_008.8 * Math.PI) / 180;
const CIRCLE_POINTS = 64;
const rounded = (degrees: number): number => Number(degrees.toFixed(7));

function polygonsIn(json: GeoJSON | null | undefined): Position[][][] {
  if (json?.type === 'Polygon') return [json.coordinates];
  if (json?.type === 'MultiPolygon') return json.coordinates;
  if (json?.type === 'Feature') return polygonsIn(json.geometry);
  if (json?.type === 'FeatureCollection') return json.features.flatMap(polygonsIn);
  return json?.type === 'GeometryCollection' ? json.geometries.flatMap(polygonsIn) : [];
}

/** In WGS 84. The gateway must have accepted the shape. A list of cells has none. */
export function outlineOf({ geometry, circle, crs = 'wgs84' }: Shape): Polygon[] {
  const inWgs84 = ([lon, lat]: Position): Position =>
    (crs === 'wgs84'
      ? [lon, lat]
      : gcoord.transform<[number, number]>(
          [lon, lat],
          crs === 'gcj02' ? gcoord.GCJ02 : gcoord.BD09,
          gcoord.WGS84,
        )
    ).map(rounded);
  if (!circle)
    return polygonsIn(geometry as GeoJSON | undefined).map((rings) => ({
      type: 'Polygon',
      coordinates: rings.map((ring) => ring.map(inWgs84)),
    }));
  const [[lon, lat], degrees] = [inWgs84([circle.lon, circle.lat]), circle.radiusMeters / METERS_PER_DEGREE];
  const ring = Array.from({ length: CIRCLE_POINTS + 1 }, (_, index) => {
    const angle = (2 * Math.PI * (index % CIRCLE_POINTS)) / CIRCLE_POINTS;
    return [
      lon + (degrees * Math.cos(angle)) / Math.cos((lat * Math.PI) / 180),
      lat + degrees * Math.sin(angle),
    ];
  });
  return [{ type: 'Polygon', coordinates: [ring] }];
}

export function boundsOf(points: readonly Position[]): Bounds | undefined {
  if (points.length === 0) return undefined;
  return points.reduce<Bounds>(
    ([west, south, east, north], [lon, lat]) => [
      Math.min(west, lon),
      Math.min(south, lat),
      Math.max(east, lon),
      Math.max(north, lat),
    ],
    [180, 90, -180, -90],
  );
}

/** What was drawn: one circle stays a circle, and anything else is polygons. */
export function shapeOf(drawn: readonly Feature[]): Shape {
  const polygons = drawn.flatMap(polygonsIn);
  const [bounds, radiusKilometers] = [boundsOf(polygons.flat(2)), drawn[0]?.properties?.radiusKilometers];
  if (!bounds) return {};
  if (drawn.length > 1 || !radiusKilometers)
    return { geometry: { type: 'MultiPolygon', coordinates: polygons } };
  return {
    circle: {
      lon: rounded((bounds[0] + bounds[2]) / 2),
      lat: rounded((bounds[1] + bounds[3]) / 2),
      radiusMeters: Math.max(1, Math.round(radiusKilometers * 1000)),
    },
  };
}
