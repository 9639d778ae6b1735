/** What a fence takes in: its cells, and the people who are inside now. */
import { z } from 'zod';
import { inSnapshot, type Queryable } from '../../../shared/database/database.ts';
import { normalizeArea } from '../../../shared/geo/area.ts';
import { compileRegion } from '../../../shared/geo/region.ts';
import { occupancy } from '../../../shared/history/answers.ts';
import { InputError } from '../../../shared/input-error.ts';
import { requireScopeFits } from '../../../shared/model/check-scope.ts';
import { fenceBody } from '../../../shared/model/fence.ts';
import { id } from '../../../shared/model/primitives.ts';
import { isVisitKind } from '../../../shared/model/scenario.ts';
import { type Grants, isGranted } from '../../../shared/model/subscriber.ts';
import { loadSubscriber } from '../../access/subscribers/queries.ts';
import { cellsIn, cellsView } from '../../feeds/cells/cells-in.ts';
import { currentCellTable } from '../../feeds/cells/current-cell-table.ts';
import { loadRulebook, type Rulebook, rulesOf } from '../../feeds/scenarios/rulebook.ts';
import { ask } from '../../history/inquire.ts';
import { type Api, idParams, MAX_GEOMETRY_BODY_BYTES, warnings } from '../../http/api.ts';
import { notFound } from '../../http/problem.ts';
import type { Services } from '../../services.ts';
import { loadedStatus } from '../../sync/status/loaded-status.ts';
import { requireAllowed } from './changes.ts';
import { warningsOf } from './view.ts';

export async function visitScenariosOf(db: Queryable, grants: Grants): Promise<string[]> {
  return [...(await loadRulebook(db)).scenarios]
    .filter(([id, { body }]) => isVisitKind(body.kind) && isGranted(grants.scenarios, id))
    .map(([id]) => id);
}

/**
 * Of these scenarios, as few as see everyone that any of them does. One on a source that the scope does not fit is of
 * no use to the subscriber, and is an error only if no other is left.
 */
function widestOf(scenarios: readonly string[], grants: Grants, rulebook: Rulebook): string[] {
  const byView = new Map<string, string>();
  let misfit: unknown;
  for (const id of scenarios) {
    const { scenario, source, tags } = rulesOf(rulebook, id);
    try {
      requireScopeFits(grants.scope, source, tags);
      byView.set(JSON.stringify([scenario.source, scenario.filter ?? {}]), id);
    } catch (error) {
      misfit = error;
    }
  }
  if (byView.size === 0) throw misfit;
  const unfilteredTwinOf = (id: string): string | undefined =>
    byView.get(JSON.stringify([rulesOf(rulebook, id).scenario.source, {}]));
  return [...new Set([...byView.values()].map((id) => unfilteredTwinOf(id) ?? id))].sort();
}

export function fencePreviewRoutes(api: Api, services: Services): void {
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

  api.get(
    '/v1/fences/:id/occupancy',
    {
      config,
      schema: {
        summary: 'Count the people who are inside a fence now',
        params: idParams,
        querystring: z.strictObject({
          scenario: id
            .optional()
            .describe(
              'An enter, dwell or exit, whose source and filter apply. By default all that are granted',
            ),
        }),
        response: { 200: occupancy },
      },
    },
    async ({ caller, params: { id: fence }, query }) => {
      const [row] = await db.query<{ refusal: string | null }>(
        'SELECT refusal FROM fences WHERE subscriber = $1 AND id = $2',
        [caller.id, fence],
      );
      if (!row) throw notFound('fence', fence);
      if (row.refusal) throw new InputError(`the fence ${row.refusal}`);
      const { grants } = await loadSubscriber(db, caller.id);
      const granted = await visitScenariosOf(db, grants);
      const chosen = granted.filter((id) => id === (query.scenario ?? id));
      if (chosen.length === 0)
        throw new InputError('must be an enter, dwell or exit scenario that you are granted', ['scenario']);
      const scenarios = widestOf(chosen, grants, await inSnapshot(db, loadRulebook));
      const status = loadedStatus(services);
      const startedSources = status
        .sourceSerials()
        .filter((serial) => status.source(serial).clockMs !== null);
      return ask(
        services,
        'occupancy',
        { subscriber: caller.id, fence, scenarios, startedSources },
        caller.id,
      );
    },
  );
}
