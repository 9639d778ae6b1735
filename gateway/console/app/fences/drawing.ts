import type { Polygon } from 'geojson';
import type { Map as MapLibre } from 'maplibre-gl';
import { useEffect, useEffectEvent, useState } from 'react';
import {
  type HexColor,
  TerraDraw,
  TerraDrawCircleMode,
  TerraDrawPolygonMode,
  TerraDrawSelectMode,
} from 'terra-draw';
import { TerraDrawMapLibreGLAdapter } from 'terra-draw-maplibre-gl-adapter';
import { useColours } from '../ui/theme.ts';
import { type Shape, shapeOf } from './shapes.ts';

export const TOOLS = {
  polygon: ['Polygon', 'Click each corner, and then the first again, or press Enter.'],
  circle: ['Circle', 'Click the centre, and then the rim.'],
  select: ['Adjust', 'Click a shape, and drag it or its corners.'],
} as const;
export type Tool = keyof typeof TOOLS;

interface Drawing {
  tool: Tool | undefined;
  /** `outline` is what there is to adjust or to add to. False if its shapes cannot be edited by hand. */
  pick(tool: Tool | undefined, outline: readonly Polygon[], radiusMeters?: number): boolean;
}

/** The fence's shape is the truth. The drawing holds a copy only while a tool is in hand. */
export function useDrawing(map: MapLibre | undefined, onShape: (shape: Shape) => void): Drawing {
  const [draw, setDraw] = useState<TerraDraw>();
  const [tool, setTool] = useState<Tool>();
  const colour = useColours().accent as HexColor;
  const report = useEffectEvent(onShape);

  useEffect(() => {
    if (!map) return undefined;
    const styles = { fillColor: colour, outlineColor: colour, fillOpacity: 0.14, outlineWidth: 2 };
    const flags = {
      polygon: {
        feature: { draggable: true, coordinates: { midpoints: true, draggable: true, deletable: true } },
      },
      circle: { feature: { draggable: true } },
    };
    const made = new TerraDraw({
      adapter: new TerraDrawMapLibreGLAdapter({ map, coordinatePrecision: 7 }),
      modes: [
        new TerraDrawPolygonMode({ styles }),
        new TerraDrawCircleMode({ styles, projection: 'globe' }),
        new TerraDrawSelectMode({
          flags,
          keyEvents: { deselect: 'Escape', delete: null, rotate: null, scale: null },
        }),
      ],
    });
    made.start();
    made.on('finish', () => {
      report(shapeOf(made.getSnapshot().filter(({ geometry }) => geometry.type === 'Polygon')));
      if (made.getMode() === 'select') return;
      setTool(undefined);
      // The mode is still using its feature when it calls.
      queueMicrotask(() => {
        made.setMode('static');
        made.clear();
      });
    });
    setDraw(made);
    return () => {
      made.stop();
      setDraw(undefined);
      setTool(undefined);
    };
  }, [map, colour]);

  return {
    tool,
    pick(next, outline, radiusMeters) {
      if (!draw) return next === undefined;
      draw.setMode('static');
      draw.clear();
      const properties: Record<string, string | number> = radiusMeters
        ? { mode: 'circle', radiusKilometers: radiusMeters / 1000 }
        : { mode: 'polygon' };
      const inGrid = ({ coordinates }: Polygon): Polygon => ({
        type: 'Polygon',
        coordinates: coordinates.map((ring) =>
          ring.map((point) => point.map((degrees) => Number(degrees.toFixed(7)))),
        ),
      });
      const isEditable =
        !next ||
        draw
          .addFeatures(outline.map((each) => ({ type: 'Feature', geometry: inGrid(each), properties })))
          .every(({ valid }) => valid);
      if (isEditable) draw.setMode(next ?? 'static');
      else draw.clear();
      setTool(isEditable ? next : undefined);
      return isEditable;
    },
  };
}
