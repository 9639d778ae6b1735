import { changeConfig } from '../../../shared/database/change-config.ts';
import { inSnapshot } from '../../../shared/database/database.ts';
import { scenarioBody } from '../../../shared/model/scenario.ts';
import { type Grants, isGranted } from '../../../shared/model/subscriber.ts';
import { loadSubscriber } from '../../access/subscribers/queries.ts';
import type { Caller } from '../../http/access.ts';
import { type Api, idParams, noContent } from '../../http/api.ts';
import { pageOf, pageQuery, toPage } from '../../http/paging.ts';
import { notFound } from '../../http/problem.ts';
import { settledStatus } from '../../http/saved.ts';
import type { Services } from '../../sync/services.ts';
import type { Dependents } from '../edits/dependents.ts';
import { editOptionsOf, editQuery } from '../edits/force.ts';
import { deleteScenario, saveScenario } from './changes.ts';
import { type Definitions, loadDefinitions } from './definitions.ts';
import { scenarioView, viewScenario } from './view.ts';

export function scenarioRoutes(
  api: Api,
  { db, status }: Pick<Services, 'db' | 'status'>,
  dependents: Dependents,
): void {
  const visibleTo = ({
    role,
    id,
  }: Caller): Promise<{ definitions: Definitions; ids: string[]; grants?: Grants }> =>
    inSnapshot(db, async (tx) => {
      const definitions = await loadDefinitions(tx);
      const grants = role === 'subscriber' ? (await loadSubscriber(tx, id)).grants : undefined;
      const ids = [...definitions.scenarios.keys()].filter((id) => isGranted(grants?.scenarios ?? '*', id));
      return { definitions, ids, grants };
    });

  api.put(
    '/v1/scenarios/:id',
    {
      config: { access: 'admin' },
      schema: {
        summary: 'Create or replace a scenario',
        params: idParams,
        querystring: editQuery,
        body: scenarioBody,
        response: { 200: scenarioView, 201: scenarioView },
      },
    },
    async ({ params: { id }, query, body }, reply) => {
      const saved = await changeConfig(db, (tx) =>
        saveScenario(tx, id, body, editOptionsOf(query, dependents)),
      );
      reply.code(await settledStatus(status, saved));
      return viewScenario(saved.value, id);
    },
  );

  api.get(
    '/v1/scenarios',
    {
      config: { access: 'any' },
      schema: {
        summary: 'List the scenarios that the caller is granted',
        querystring: pageQuery,
        response: { 200: pageOf(scenarioView) },
      },
    },
    async ({ caller, query }) => {
      const { definitions, ids, grants } = await visibleTo(caller);
      const rows = ids.filter((id) => id > query.cursor).map((id) => ({ id }));
      return toPage(rows, query, ({ id }) => viewScenario(definitions, id, grants));
    },
  );

  api.get(
    '/v1/scenarios/:id',
    {
      config: { access: 'any' },
      schema: { summary: 'Read a scenario', params: idParams, response: { 200: scenarioView } },
    },
    async ({ caller, params: { id } }) => {
      const { definitions, ids, grants } = await visibleTo(caller);
      if (!ids.includes(id)) throw notFound('scenario', id);
      return viewScenario(definitions, id, grants);
    },
  );

  api.delete(
    '/v1/scenarios/:id',
    {
      config: { access: 'admin' },
      schema: { summary: 'Delete a scenario', params: idParams, response: { 204: noContent } },
    },
    async ({ params: { id } }, reply) => {
      await status.settle(await changeConfig(db, (tx) => deleteScenario(tx, id)));
      reply.code(204);
    },
  );
}
