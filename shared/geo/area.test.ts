import { expect, test } from 'vitest';
import { areaOf, circle, multiPolygon, polygon, rectangle } from '../../test/support/areas.ts';
import { InputError } from '../input-error.ts';
import { toWgs84 } from './crs.ts';

const square = rectangle(120, 30, 121, 31);
const clean = polygon(square).geometry;
const feature = (geometry) => ({ type: 'Feature', properties: null, geometry });
const named = (name) => ({ type: 'name', properties: { name } });
const line = [
  [120.1, 30.1],
  [120.2, 30.2],
  [120.3, 30.3],
];

test.each([
  ['altitudes', polygon(square.map((position) => [...position, 12, null])).geometry],
  ['an unclosed ring', polygon(square.slice(0, -1)).geometry],
  ['repeated positions', polygon(square.flatMap((position) => [position, position])).geometry],
  ['bbox and crs', { ...clean, bbox: [120, 30, 121, 31], crs: named('urn:ogc:def:crs:OGC:1.3:CRS84') }],
  ['CGCS2000', { ...clean, crs: named('urn:ogc:def:crs:EPSG::4490') }],
  ['null geometries', { type: 'FeatureCollection', features: [feature(null), feature(clean)] }],
  ['a GeometryCollection', feature({ type: 'GeometryCollection', geometries: [clean] })],
  ['empty parts and slivers', multiPolygon([], [[]], [line], [square, line, []]).geometry],
])('reads GeoJSON with %s as the clean one', (_, geometry) => {
  expect(areaOf({ geometry })).toEqual({
    kind: 'polygons',
    polygons: [[[120, 30, 121, 30, 121, 31, 120, 31]]],
    bufferMeters: 0,
  });
});

test('takes a rounding past the antimeridian as on it', () => {
  expect(areaOf(polygon(rectangle(179, 0, 180.00000000000006, 1)))).toEqual(
    areaOf(polygon(rectangle(179, 0, 180, 1))),
  );
});

const nested = Array.from({ length: 10 }).reduce(feature, clean);
const first = ['geometry', 'coordinates', 0, 0];

test.each([
  [/swapped/, polygon(rectangle(30, 120, 31, 121)), first],
  [/swapped/, circle(30, 120, 100), ['circle']],
  [/projected/, polygon(rectangle(13_370_000, 3_530_000, 13_380_000, 3_540_000)), first],
  [/projected/, { geometry: { ...clean, crs: named('EPSG:3857') } }, ['geometry', 'crs']],
  [/write it as -170/, polygon(rectangle(190, 0, 191, 1)), first],
  [/no area/, polygon(line), ['geometry']],
  [/no area/, polygon([...square.slice(0, 3), square[1]]), ['geometry']],
  [/no area/, polygon([...square, ...square]), ['geometry']],
  [/no area/, polygon(square, square), ['geometry', 'coordinates']],
  [
    /outer ring comes first/,
    multiPolygon([rectangle(0, 0, 1, 1)], [square, rectangle(119, 29, 122, 32)]),
    ['geometry', 'coordinates', 1],
  ],
  [
    /MultiPolygon/,
    polygon(square.slice(0, 3), rectangle(120.1, 30.8, 120.2, 30.9)),
    ['geometry', 'coordinates', 1],
  ],
  [
    /needs a geometry/,
    {
      geometry: {
        type: 'FeatureCollection',
        features: [feature(clean), { type: 'Feature', Geometry: clean }],
      },
    },
    ['geometry', 'features', 1, 'geometry'],
  ],
  [/no area/, polygon([square[0]]), ['geometry']],
  [/no area/, { geometry: feature(null) }, ['geometry']],
  [/no area/, circle(120, 30, 0), ['circle', 'radiusMeters']],
  [
    /LineString has no area/,
    { geometry: feature({ type: 'LineString', coordinates: square }) },
    ['geometry', 'geometry', 'type'],
  ],
  [/MultiPolygon/, polygon(square, rectangle(0, 0, 1, 1)), ['geometry', 'coordinates', 1]],
  [/list of rings/, polygon(...square), first],
  [/as numbers/, polygon([['120', '30']]), first],
  [/GeoJSON object/, { geometry: 'POLYGON((0 0, 1 1, 1 0))' }, ['geometry']],
  [/Expected the type/, { geometry: { type: 'Topology' } }, ['geometry', 'type']],
  [/nested/, { geometry: nested }, new Array(10).fill('geometry')],
  [/500000 vertices/, polygon(new Array(500_001).fill([0, 0])), ['geometry', 'coordinates']],
  [/empty/, { cells: [] }, ['cells']],
])('refuses with %s (%#)', (message, fence, path) => {
  expect(() => areaOf(fence)).toThrow(InputError);
  expect(() => areaOf(fence)).toThrow(
    expect.objectContaining({ message: expect.stringMatching(message), path }),
  );
});

// One spot in Beijing, in each system.
const WGS84 = [116.404, 39.915];

test.each([
  ['gcj02', [116.41024449916938, 39.91640428150164]],
  ['bd09', [116.41662724378733, 39.922699552216216]],
])('a fence drawn in %s is not hundreds of metres off', (crs, [lon, lat]) => {
  const near = WGS84.map((degrees) => expect.closeTo(degrees, 5));
  expect(toWgs84(lon, lat, crs)).toEqual(near);
  expect(areaOf({ ...circle(lon, lat, 50), crs })).toMatchObject({ lon: near[0], lat: near[1] });
  expect(areaOf({ ...polygon(rectangle(lon, lat, 117, 40)), crs }).polygons[0][0].slice(0, 2)).toEqual(near);
});
