import { z } from 'zod';
import { inSnapshot } from '../../shared/database/database.ts';
import { InputError } from '../../shared/input-error.ts';
import { occupancy } from '../../shared/inquiries/answers.ts';
import { requireScopeFits } from '../../shared/model/check-scope.ts';
import { id } from '../../shared/model/primitives.ts';
import type { Grants } from '../../shared/model/subscriber.ts';
import { loadSubscriber } from '../access/subscribers/queries.ts';
import { type Definitions, loadDefinitions, rulesOf } from '../feeds/scenarios/definitions.ts';
import { type Api, idParams } from '../http/api.ts';
import { notFound } from '../http/problem.ts';
import { visitScenariosOf } from '../subscriptions/fences/preview-routes.ts';
import type { Services } from '../sync/services.ts';
import { loadedStatus } from '../sync/status/loaded-status.ts';
import { ask } from './inquire.ts';

/**
 * Of these scenarios, as few as see everyone that any of them does. One on a source that the scope does not fit is of
 * no use to the subscriber, and is an error only if no other is left.
 */
function widestOf(scenarios: readonly string[], grants: Grants, definitions: Definitions): string[] {
  const byView = new Map<string, string>();
  let misfit: unknown;
  for (const id of scenarios) {
    const { scenario, source, tags } = rulesOf(definitions, id);
    try {
      requireScopeFits(grants.scope, source, tags);
      byView.set(JSON.stringify([scenario.source, scenario.filter ?? {}]), id);
    } catch (error) {
      misfit = error;
    }
  }
  if (byView.size === 0) throw misfit;
  const unfilteredTwinOf = (id: string): string | undefined =>
    byView.get(JSON.stringify([rulesOf(definitions, id).scenario.source, {}]));
  return [...new Set([...byView.values()].map((id) => unfilteredTwinOf(id) ?? id))].sort();
}

export function occupancyRoutes(api: Api, services: Pick<Services, 'signal' | 'db' | 'status'>): void {
  const { db } = services;
  const config = { access: 'subscriber' } as const;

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
    async (request) => {
      const { caller, params, query } = request;
      const fence = params.id;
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
      const scenarios = widestOf(chosen, grants, await inSnapshot(db, loadDefinitions));
      const status = loadedStatus(services);
      const startedSources = status
        .sourceSerials()
        .filter((serial) => status.source(serial).clockMs !== null);
      return ask(services, request, 'occupancy', { subscriber: caller.id, fence, scenarios, startedSources });
    },
  );
}
