import { z } from 'zod';
import { changeConfig } from '../../shared/database/change-config.ts';
import { currentCellTable } from '../cells/current-cell-table.ts';
import { type Api, idParams, MAX_GEOMETRY_BODY_BYTES } from '../http/api.ts';
import { patchShape } from '../http/merge-patch.ts';
import { pageOf, pageQuery, toPage } from '../http/paging.ts';
import { REMOVAL_RESPONSES, removalStatus } from '../provisioning/removal.ts';
import type { Services } from '../services.ts';
import {
  createSubscriber,
  deleteSubscriber,
  patchSubscriber,
  type SubscriberBody,
  subscriberBody,
} from './changes.ts';
import { kafkaAccess, kafkaAccessView } from './kafka-access.ts';
import { accountName } from './names.ts';
import { loadSubscriber } from './queries.ts';

const subscriberView = z.object({ ...subscriberBody.shape, clientId: z.string(), ...kafkaAccessView.shape });
const createdView = subscriberView.extend({
  clientSecret: z.string().describe('Shown once'),
  kafkaPassword: z.string().describe('Shown once'),
});

export function subscriberRoutes(api: Api, services: Services): void {
  const { db, store, settings, status } = services;
  const config = { access: 'admin' } as const;
  const view = ({ id, grants, quotas }: SubscriberBody): z.infer<typeof subscriberView> => ({
    id,
    grants,
    quotas,
    clientId: accountName(id),
    ...kafkaAccess(settings, id),
  });

  api.post(
    '/v1/subscribers',
    {
      config,
      bodyLimit: MAX_GEOMETRY_BODY_BYTES,
      schema: { summary: 'Create a subscriber', body: subscriberBody, response: { 201: createdView } },
    },
    async ({ body }, reply) => {
      const secrets = await createSubscriber(services, body);
      reply.code(201).headers({ location: `/v1/subscribers/${body.id}`, 'cache-control': 'no-store' });
      return { ...view(body), ...secrets };
    },
  );

  api.get(
    '/v1/subscribers',
    {
      config,
      schema: {
        summary: 'List subscribers',
        querystring: pageQuery,
        response: { 200: pageOf(subscriberView) },
      },
    },
    async ({ query }) => {
      const rows = await db.query<SubscriberBody>(
        "SELECT id, grants, quotas FROM subscribers WHERE state = 'active' AND id > $1 ORDER BY id LIMIT $2",
        [query.cursor, query.limit + 1],
      );
      return toPage(rows, query, view);
    },
  );

  api.get(
    '/v1/subscribers/:id',
    { config, schema: { summary: 'Read a subscriber', params: idParams, response: { 200: subscriberView } } },
    async ({ params: { id } }) => view(await loadSubscriber(db, id)),
  );

  api.patch(
    '/v1/subscribers/:id',
    {
      config,
      bodyLimit: MAX_GEOMETRY_BODY_BYTES,
      schema: {
        summary: "Change a subscriber's grants or quotas with a JSON merge patch",
        params: idParams,
        body: z.strictObject(patchShape(subscriberBody.shape)),
        response: { 200: subscriberView },
      },
    },
    async ({ params: { id }, body }) => {
      const saved = await changeConfig(db, (tx) =>
        patchSubscriber(tx, id, body, () => currentCellTable(tx, store)),
      );
      await status.settle(saved.change);
      return view(saved.value);
    },
  );

  api.delete(
    '/v1/subscribers/:id',
    {
      config,
      schema: {
        summary: 'Delete a subscriber, with its subscriptions, fences, Kafka account and topics',
        params: idParams,
        response: REMOVAL_RESPONSES,
      },
    },
    async ({ params: { id } }, reply) => {
      await status.settle(await changeConfig(db, (tx) => deleteSubscriber(tx, id)));
      reply.code(await removalStatus(services, id));
    },
  );
}
