import type { Queryable } from '../../../shared/database/database.ts';
import { normalizeArea } from '../../../shared/geo/area.ts';
import { compileRegion } from '../../../shared/geo/region.ts';
import { fenceBody } from '../../../shared/model/fence.ts';
import { isVisitKind } from '../../../shared/model/scenario.ts';
import { type Grants, isGranted } from '../../../shared/model/subscriber.ts';
import { loadSubscriber } from '../../access/subscribers/queries.ts';
import { cellsIn, cellsView } from '../../feeds/cells/cells-in.ts';
import { currentCellTable } from '../../feeds/cells/current-cell-table.ts';
import { loadDefinitions } from '../../feeds/scenarios/definitions.ts';
import { type Api, MAX_GEOMETRY_BODY_BYTES, warnings } from '../../http/api.ts';
import type { Services } from '../../sync/services.ts';
import { requireAllowed } from './changes.ts';
import { warningsOf } from './view.ts';

export async function visitScenariosOf(db: Queryable, grants: Grants): Promise<string[]> {
  return [...(await loadDefinitions(db)).scenarios]
    .filter(([id, { body }]) => isVisitKind(body.kind) && isGranted(grants.scenarios, id))
    .map(([id]) => id);
}

export function fencePreviewRoutes(api: Api, services: Pick<Services, 'db' | 'store'>): void {
  const { db, store } = services;
  const config = { access: 'subscriber' } as const;

  api.post(
    '/v1/fence-tests',
    {
      config,
      bodyLimit: MAX_GEOMETRY_BODY_BYTES,
      schema: {
        summary: 'List the cells that a fence would take in, changing nothing',
        body: fenceBody,
        response: { 200: cellsView.extend({ warnings }) },
      },
    },
    async ({ caller, body }) => {
      const [area, table, { grants }] = [
        normalizeArea(body),
        await currentCellTable(db, store),
        await loadSubscriber(db, caller.id),
      ];
      requireAllowed(area, grants, table);
      const region = compileRegion(area, table);
      const { count, items } = cellsIn(table, (index) =>
        region.contains(table.lons[index], table.lats[index], index),
      );
      const maySeeCells = (await visitScenariosOf(db, grants)).length > 0;
      return { count, items: maySeeCells ? items : [], warnings: [...warningsOf(area, count, table)] };
    },
  );
}
