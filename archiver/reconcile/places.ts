/** Where events were, and which of those places a fence holds, by plain geometry in SQL. */

import { CellTable } from '../../shared/cells/cell-table.ts';
import type { Area } from '../../shared/geo/area.ts';
import { literal } from '../workspace.ts';
import { edgesOf } from './flat-edges.ts';
import type { SourceTables } from './source-tables.ts';

const EARTH_RADIUS_METERS = 6_371_008.8;
const RIM_METERS = 1e-6;

export const GEOMETRY_MACROS = `
  CREATE MACRO meters_between(lon1, lat1, lon2, lat2) AS 2 * ${EARTH_RADIUS_METERS} * asin(least(1, sqrt(
    pow(sin(radians(lat2 - lat1) / 2), 2) + cos(radians(lat1)) * cos(radians(lat2)) * pow(sin(radians(lon2 - lon1) / 2), 2))));
  CREATE MACRO iso(ms) AS strftime(epoch_ms(ms), '%Y-%m-%dT%H:%M:%S.%gZ');`;

/**
 * Makes `cells (table_number, cell, lon, lat)` for each cell table in force, `places`, and
 * `positions`: the events that had a known position. A table's number is that of its change; a point's is 0.
 */
export function positionsTable(tables: SourceTables): Promise<string> {
  return tables.once('positions', async (positions) => {
    const versions = tables.versions.of('cells').filter((version) => tables.wasInForce(version));
    async function* cells(): AsyncIterable<object> {
      for (const { from, value } of versions) {
        const table = CellTable.decode(await tables.store.read(value.file));
        for (let row = 0; row < table.size; row++)
          yield { table_number: from, cell: table.idAt(row), lon: table.lons[row], lat: table.lats[row] };
      }
    }
    await tables.workspace.loadRows(
      'cells',
      { table_number: 'BIGINT', cell: 'VARCHAR', lon: 'DOUBLE', lat: 'DOUBLE' },
      cells(),
    );
    const inForce = versions.map(
      (version) => `WHEN ${tables.during(version, 'time_ms')} THEN ${version.from}`,
    );
    await tables.workspace.run(`
      CREATE MACRO cell_table_at(shard, time_ms) AS CASE WHEN false THEN 0 ${inForce.join(' ')} END;
      CREATE TABLE places AS SELECT row_number() OVER () AS place, * FROM (
        FROM cells UNION ALL SELECT DISTINCT 0, NULL, lon, lat FROM events WHERE lon IS NOT NULL);
      CREATE TABLE ${positions} AS
        SELECT shard, subject, time_ms, seq, fields, place, e.cell FROM events e
        JOIN places p ON p.cell = e.cell AND p.table_number = cell_table_at(shard, time_ms)
        UNION ALL
        SELECT shard, subject, time_ms, seq, fields, place, NULL FROM events e
        JOIN places p ON p.table_number = 0 AND p.lon = e.lon AND p.lat = e.lat`);
  });
}

/** Places are tried whole turns to either side too, as far as the edges reach. Each ring is read even-odd over all of them. */
function polygonsSql(bufferMeters: number): string {
  const margin = literal((bufferMeters / EARTH_RADIUS_METERS) * (180 / Math.PI));
  return `
    WITH near AS (
      SELECT place, polygon, ring, lon + turn AS x, lat AS y, is_rim, x1, y1, x2, y2, cos(radians(lat)) AS scale
      FROM places, edges, (
        FROM range(-1080, 1081, 360) AS turns (turn) WHERE abs(turn) <= (SELECT greatest(360, max(abs(x2)) + 180) FROM edges))
      WHERE lat BETWEEN least(y1, y2) - ${margin} AND greatest(y1, y2) + ${margin}
    ), rings AS (
      SELECT place, polygon, ring, count_if((y1 > y) <> (y2 > y) AND x < x1 + (y - y1) * (x2 - x1) / (y2 - y1)) % 2 = 1 AS is_within
      FROM near GROUP BY place, polygon, ring
    ), nearest AS (
      SELECT *, greatest(0, least(1, ((x - x1) * (x2 - x1) * scale * scale + (y - y1) * (y2 - y1))
        / greatest(1e-300, pow((x2 - x1) * scale, 2) + pow(y2 - y1, 2)))) AS along FROM near WHERE is_rim
    )
    SELECT place FROM rings GROUP BY place, polygon HAVING bool_or(is_within AND ring = 0) AND NOT bool_or(is_within AND ring > 0)
    UNION
    SELECT place FROM nearest WHERE meters_between(x, y, x1 + along * (x2 - x1), y1 + along * (y2 - y1)) <= ${literal(bufferMeters + RIM_METERS)}`;
}

/** Returns a query for the places that the area holds. It is good until the next call. */
export async function placesIn(area: Area, tables: SourceTables): Promise<string> {
  const reach = (meters: number): string => literal(meters + area.bufferMeters + RIM_METERS);
  switch (area.kind) {
    case 'circle':
      return `SELECT place FROM places WHERE meters_between(lon, lat, ${literal(area.lon)}, ${literal(area.lat)}) <= ${reach(area.radiusMeters)}`;
    case 'cells': {
      await tables.workspace.loadRows(
        'listed',
        { cell: 'VARCHAR' },
        area.cells.map((cell) => ({ cell })),
      );
      const listed = 'FROM places WHERE cell IN (FROM listed)';
      if (area.bufferMeters === 0) return `SELECT place ${listed}`;
      return `SELECT DISTINCT p.place FROM places p, (${listed}) own
              WHERE p.table_number IN (0, own.table_number) AND meters_between(p.lon, p.lat, own.lon, own.lat) <= ${reach(0)}`;
    }
    case 'polygons': {
      const columns = {
        polygon: 'INTEGER',
        ring: 'INTEGER',
        is_rim: 'BOOLEAN',
        x1: 'DOUBLE',
        y1: 'DOUBLE',
        x2: 'DOUBLE',
        y2: 'DOUBLE',
      };
      await tables.workspace.loadRows('edges', columns, edgesOf(area.polygons));
      return polygonsSql(area.bufferMeters);
    }
  }
}
