import type { Area } from './area.ts';
import { type Box, boxAround, boxAroundBoxes, widened, wrapped } from './box.ts';
import { type Edges, joinEdges } from './edges.ts';
import { Nearness } from './nearness.ts';
import { PolygonUnion } from './polygon-union.ts';
import { reachOf } from './sphere.ts';

const MAX_BOXES = 256;

export interface CellPositions {
  readonly size: number;
  /** -1 if the cell is unknown. */
  indexOf(id: string): number;
  readonly lons: Float64Array;
  readonly lats: Float64Array;
}

/**
 * Any area as ground: its polygons, if it has any, and all that is within `reachMeters` of its edges.
 * The edges of a circle are its centre, and those of a list of cells are their positions.
 */
export class Shape {
  readonly polygons: PolygonUnion | undefined;
  readonly edges: Edges;
  readonly reachMeters: number;
  readonly boxes: readonly Box[];
  private builtNearness: Nearness | undefined;

  constructor(area: Area, cells: CellPositions) {
    this.polygons = area.kind === 'polygons' ? new PolygonUnion(area.polygons) : undefined;
    this.reachMeters = area.bufferMeters + (area.kind === 'circle' ? area.radiusMeters : 0);
    const parts = this.polygons?.loops ?? pointsOf(area, cells);
    this.edges = joinEdges(parts);
    const boxes = parts.map(boxAround);
    this.boxes = (boxes.length > MAX_BOXES ? [boxAroundBoxes(boxes)] : boxes).flatMap((box) =>
      wrapped(widened(box, reachOf(this.reachMeters))),
    );
  }

  get nearness(): Nearness {
    this.builtNearness ??= new Nearness(this.edges, reachOf(this.reachMeters));
    return this.builtNearness;
  }

  inPolygons(lon: number, lat: number): boolean {
    return this.polygons?.contains(lon, lat) ?? false;
  }

  contains(lon: number, lat: number): boolean {
    return this.inPolygons(lon, lat) || (this.reachMeters > 0 && this.nearness.reaches(lon, lat));
  }
}

/** The places in the table of those of an area's listed cells that are known. */
export function listedCells(area: Area, cells: CellPositions): number[] {
  return area.kind === 'cells' ? area.cells.map((id) => cells.indexOf(id)).filter((index) => index >= 0) : [];
}

function pointsOf(area: Area, cells: CellPositions): Edges[] {
  const point = (lon: number, lat: number): Edges => Float64Array.of(lon, lat, lon, lat);
  if (area.kind === 'circle') return [point(area.lon, area.lat)];
  return listedCells(area, cells).map((index) => point(cells.lons[index], cells.lats[index]));
}
