/** What a map is drawn from: the cells, and tiles if an admin has named a server for them. */
import { z } from 'zod';
import { auditState } from '../../shared/audit/audit.ts';
import type { CellTable } from '../../shared/cells/cell-table.ts';
import { changeConfig } from '../../shared/database/change-config.ts';
import type { Queryable } from '../../shared/database/database.ts';
import { storedArea } from '../../shared/geo/area.ts';
import { compileRegion } from '../../shared/geo/region.ts';
import { loadSubscriber } from '../access/subscribers/queries.ts';
import { cellsIn, cellsView } from '../feeds/cells/cells-in.ts';
import { currentCellTable } from '../feeds/cells/current-cell-table.ts';
import type { Caller } from '../http/access.ts';
import type { Api } from '../http/api.ts';
import { visitScenariosOf } from '../subscriptions/fences/preview-routes.ts';
import type { Services } from '../sync/services.ts';

const tilesBody = z.strictObject({
  url: z
    .string()
    .max(2048)
    // Its origin goes into the console's content security policy.
    .regex(
      /^https?:\/\/[a-z\d.-]+(:\d{1,5})?\/\S*\{z\}\S*$/i,
      'must be a URL with {z}, {x} and {y} in its path',
    )
    .refine(URL.canParse, 'is not a URL')
    .describe('Of raster tiles. Everyone who uses the console can see it'),
  attribution: z.string().max(200).default(''),
});
const mapBody = z.strictObject({ tiles: tilesBody.nullable() });

export async function loadTiles(db: Queryable): Promise<z.infer<typeof tilesBody> | null> {
  return (await db.query<z.infer<typeof mapBody>>('SELECT map_tiles AS tiles FROM cluster'))[0].tiles;
}

/** A subscriber sees the cells where it may draw. */
async function visibilityFor(
  db: Queryable,
  { role, id }: Caller,
  table: CellTable,
): Promise<(index: number) => boolean> {
  if (role !== 'subscriber') return () => true;
  const { grants } = await loadSubscriber(db, id);
  if ((await visitScenariosOf(db, grants)).length === 0) return () => false;
  const region = grants.area && compileRegion(storedArea(grants.area), table);
  return (index) => region?.contains(table.lons[index], table.lats[index], index) ?? true;
}

export function mapRoutes(api: Api, { db, store }: Pick<Services, 'db' | 'store'>): void {
  api.get(
    '/v1/map',
    { config: { access: 'any' }, schema: { summary: "Read the map's settings", response: { 200: mapBody } } },
    async () => ({ tiles: await loadTiles(db) }),
  );

  api.put(
    '/v1/map',
    {
      config: { access: 'admin' },
      schema: { summary: 'Set the tiles behind the map', body: mapBody, response: { 200: mapBody } },
    },
    ({ body }) =>
      changeConfig(db, async (tx) => {
        await tx.query('UPDATE cluster SET map_tiles = $1', [JSON.stringify(body.tiles)]);
        await auditState(tx, { kind: 'map', key: '' }, body);
        return body;
      }),
  );

  api.get(
    '/v1/map/cells',
    {
      config: { access: 'any' },
      schema: {
        summary: 'List the positions of cells. A subscriber sees those in its granted area',
        querystring: z.strictObject({
          west: z.coerce.number().default(-180),
          south: z.coerce.number().default(-90),
          east: z.coerce.number().default(180),
          north: z.coerce.number().default(90),
        }),
        response: { 200: cellsView },
      },
    },
    async ({ caller, query: { west, south, east, north } }) => {
      const table = await currentCellTable(db, store);
      const [isVisible, { lons, lats }] = [await visibilityFor(db, caller, table), table];
      return cellsIn(
        table,
        (index) =>
          // A box whose west lies east of its east spans the antimeridian.
          (west <= east
            ? lons[index] >= west && lons[index] <= east
            : lons[index] >= west || lons[index] <= east) &&
          lats[index] >= south &&
          lats[index] <= north &&
          isVisible(index),
      );
    },
  );
}
