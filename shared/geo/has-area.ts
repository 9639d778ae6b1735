import type { Edges } from './edges.ts';

const MAX_SCANS = 32;
/** About 0.1 mm: more than the rounding that keeps decimal positions on a line from being exactly in line. */
const MIN_WIDTH_DEGREES = 1e-9;

/**
 * Whether a shell and its holes enclose any ground, judged along parallels that pass between vertices.
 * The signed area would not do: it is zero for a bow tie, and not for a ring drawn twice, which holds nothing.
 */
export function hasArea(rings: readonly Edges[]): boolean {
  const lats = new Float64Array(rings.reduce((count, edges) => count + edges.length / 4, 0));
  let count = 0;
  for (const edges of rings) for (let at = 0; at < edges.length; at += 4) lats[count++] = edges[at + 1];
  const levels = lats.sort().filter((lat, i) => i === 0 || lat !== lats[i - 1]);

  const gaps = levels.length - 1;
  const scans = Math.min(gaps, MAX_SCANS);
  for (let scan = 0; scan < scans; scan++) {
    const gap = Math.floor(((scan + 0.5) * gaps) / scans);
    if (hasWidthAt(rings, (levels[gap] + levels[gap + 1]) / 2)) return true;
  }
  return false;
}

function hasWidthAt(rings: readonly Edges[], lat: number): boolean {
  const crossings: { lon: number; ring: number }[] = [];
  for (const [ring, edges] of rings.entries()) {
    for (let at = 0; at < edges.length; at += 4) {
      if (edges[at + 1] > lat === edges[at + 3] > lat) continue;
      const along = (lat - edges[at + 1]) / (edges[at + 3] - edges[at + 1]);
      crossings.push({ lon: edges[at] + along * (edges[at + 2] - edges[at]), ring });
    }
  }
  crossings.sort((a, b) => a.lon - b.lon);

  const within = new Set<number>();
  return crossings.some(({ lon, ring }, i) => {
    if (!within.delete(ring)) within.add(ring);
    if (within.size !== 1 || !within.has(0)) return false;
    return Math.min(180, crossings[i + 1].lon) - Math.max(-180, lon) > MIN_WIDTH_DEGREES;
  });
}
