import { type Box, boxAround } from './box.ts';
import { BoxIndex } from './box-index.ts';
import { type Edges, joinEdges, loopsOf } from './edges.ts';
import type { Polygon } from './ring.ts';
import { RingLocator } from './ring-locator.ts';

interface Part {
  readonly locator: RingLocator;
  readonly polygon: number;
  readonly isHole: boolean;
}

/** The ground that is in or on some polygon's shell, and not strictly within one of that polygon's holes. */
export class PolygonUnion {
  readonly loops: Edges[] = [];
  private readonly parts: BoxIndex<Part>;
  private readonly only: RingLocator | undefined;

  constructor(polygons: readonly Polygon[]) {
    const entries: [Part, Box[]][] = [];
    for (const [polygon, rings] of polygons.entries()) {
      for (const [i, ring] of rings.entries()) {
        const loops = loopsOf(ring);
        this.loops.push(...loops);
        const part = { locator: new RingLocator(joinEdges(loops)), polygon, isHole: i > 0 };
        entries.push([part, loops.map(boxAround)]);
      }
    }
    this.parts = new BoxIndex(entries);
    this.only = entries.length === 1 ? entries[0][0].locator : undefined;
  }

  contains(lon: number, lat: number): boolean {
    return this.containsInPlane(lon, lat) || (Math.abs(lon) === 180 && this.containsInPlane(-lon, lat));
  }

  private containsInPlane(lon: number, lat: number): boolean {
    if (this.only) return this.only.locate(lon, lat) !== 'outside';

    // Parts come in the order given, so a shell is settled when the next polygon's turn comes.
    let inPolygon = -1;
    for (const { locator, polygon, isHole } of this.parts.at(lon, lat)) {
      if (inPolygon !== -1 && polygon !== inPolygon) return true;
      const location = locator.locate(lon, lat);
      if (isHole ? location === 'inside' : location !== 'outside') inPolygon = isHole ? -1 : polygon;
    }
    return inPolygon !== -1;
  }
}
