import 'maplibre-gl/dist/maplibre-gl.css';
import type { FeatureCollection, Geometry, Polygon } from 'geojson';
import {
  type GeoJSONSource,
  Map as MapLibre,
  NavigationControl,
  ScaleControl,
  type StyleSpecification,
  setWorkerUrl,
} from 'maplibre-gl';
import workerUrl from 'maplibre-gl/dist/maplibre-gl-worker.mjs?worker&url';
import { type ReactNode, useEffect, useRef, useState } from 'react';
import type { Answer, Item } from '../api/client.ts';
import { useApi } from '../api/hooks.ts';
import { count } from '../ui/format.tsx';
import { Loaded, Note } from '../ui/page.tsx';
import { type Colours, coloursNow, useColours } from '../ui/theme.ts';
import { type Bounds, boundsOf } from './shapes.ts';

setWorkerUrl(workerUrl);

type Cell = Item<'GET /v1/map/cells'>;
type Tiles = Answer<'GET /v1/map'>['tiles'];

const FIT = { padding: 48, maxZoom: 15, animate: false };
const collection = (shapes: readonly Geometry[]): FeatureCollection => ({
  type: 'FeatureCollection',
  features: shapes.map((geometry) => ({ type: 'Feature', geometry, properties: {} })),
});
const positionsOf = (cells: readonly Cell[]): number[][] => cells.map(({ lon, lat }) => [lon, lat]);

function styleOf(tiles: Tiles, { accent, muted, second }: Colours): StyleSpecification {
  const empty = { type: 'geojson', data: collection([]) } as const;
  const dots = (id: string, colour: string, size: number): StyleSpecification['layers'][number] => ({
    id,
    source: id,
    type: 'circle',
    paint: {
      'circle-color': colour,
      'circle-opacity': id === 'cells' ? 0.55 : 1,
      'circle-radius': ['interpolate', ['linear'], ['zoom'], 8, size / 2, 15, size * 1.5],
    },
  });
  return {
    version: 8,
    sources: {
      cells: empty,
      taken: empty,
      outlines: empty,
      ...(tiles && { tiles: { type: 'raster', tiles: [tiles.url], tileSize: 256 } }),
    },
    layers: [
      ...(tiles ? [{ id: 'tiles', source: 'tiles', type: 'raster' } as const] : []),
      {
        id: 'fills',
        source: 'outlines',
        type: 'fill',
        paint: { 'fill-color': accent, 'fill-opacity': 0.14 },
      },
      { id: 'lines', source: 'outlines', type: 'line', paint: { 'line-color': accent, 'line-width': 2 } },
      dots('cells', muted, 2),
      dots('taken', second, 3),
    ],
  };
}

interface Props {
  outlines: readonly Polygon[];
  taken?: readonly Cell[];
  /** The map moves here whenever this changes. By default it shows all cells. */
  focus: Bounds | undefined;
  onMap?(map: MapLibre | undefined): void;
}

function Canvas({
  tiles,
  allCells,
  outlines,
  taken,
  focus,
  onMap,
}: Props & { tiles: Tiles; allCells: Answer<'GET /v1/map/cells'> }): ReactNode {
  const holder = useRef<HTMLDivElement>(null);
  const colours = useColours();
  const [map, setMap] = useState<MapLibre>();
  const [failure, setFailure] = useState<Error>();
  const [view, setView] = useState<Record<'west' | 'south' | 'east' | 'north', number>>();
  // A large table comes as a sample, so the cells in view are asked for again after each move.
  const inView = useApi(
    'GET /v1/map/cells',
    { query: view },
    { enabled: view && allCells.count > allCells.items.length, keepsLast: true },
  );
  const cells = inView.data ?? allCells;

  useEffect(() => {
    try {
      const made = new MapLibre({
        container: holder.current as HTMLElement,
        style: styleOf(tiles, coloursNow()),
        attributionControl: false,
        dragRotate: false,
        renderWorldCopies: false,
      });
      made.addControl(new NavigationControl({ showCompass: false })).addControl(new ScaleControl());
      made.on('load', () => setMap(made));
      made.on('moveend', () => {
        const [[west, south], [east, north]] = made.getBounds().toArray();
        setView({ west, south, east, north });
      });
      return () => {
        setMap(undefined);
        // After what draws on it has let go.
        setTimeout(() => made.remove());
      };
    } catch (error) {
      return setFailure(error as Error);
    }
  }, [tiles]);
  useEffect(() => {
    for (const layer of styleOf(null, colours).layers) {
      for (const [name, value] of Object.entries(layer.paint ?? {}))
        map?.setPaintProperty(layer.id, name as 'fill-color', value);
    }
  }, [map, colours]);
  useEffect(() => onMap?.(map), [map, onMap]);

  const bounds = JSON.stringify(focus ?? boundsOf(positionsOf(allCells.items)));
  useEffect(() => void (bounds && map?.fitBounds(JSON.parse(bounds), FIT)), [map, bounds]);
  useEffect(
    () => void map?.getSource<GeoJSONSource>('outlines')?.setData(collection(outlines)),
    [map, outlines],
  );
  useEffect(
    () =>
      void map
        ?.getSource<GeoJSONSource>('cells')
        ?.setData(collection([{ type: 'MultiPoint', coordinates: positionsOf(cells.items) }])),
    [map, cells],
  );
  useEffect(
    () =>
      void map
        ?.getSource<GeoJSONSource>('taken')
        ?.setData(collection([{ type: 'MultiPoint', coordinates: positionsOf(taken ?? []) }])),
    [map, taken],
  );

  if (failure)
    return (
      <Note tone="warn">
        This browser cannot draw the map, which needs WebGL. Fences can still be typed in or imported.
      </Note>
    );
  return (
    <div className="field">
      <div ref={holder} className="map" aria-busy={!map} />
      <p className="hint">
        Each dot is a cell.{' '}
        {cells.count > cells.items.length &&
          `A sample of the ${count(cells.count)} in view is shown: zoom in for all. `}
        {tiles?.attribution}
      </p>
    </div>
  );
}

export function CellMap(props: Props): ReactNode {
  const [settings, cells] = [useApi('GET /v1/map'), useApi('GET /v1/map/cells')];
  return (
    <Loaded query={settings}>
      {({ tiles }) => (
        <Loaded query={cells}>{(allCells) => <Canvas {...props} tiles={tiles} allCells={allCells} />}</Loaded>
      )}
    </Loaded>
  );
}
