import { z } from 'zod';
import { changeConfig } from '../../../shared/database/change-config.ts';
import { id } from '../../../shared/model/primitives.ts';
import { deliveryTopic, deliveryTopicPrefix } from '../../../shared/topics.ts';
import { type Api, idParams } from '../../http/api.ts';
import { pageOf, pageQuery, toPage } from '../../http/paging.ts';
import { notFound } from '../../http/problem.ts';
import { REMOVAL_RESPONSES, removalStatus } from '../../sync/provisioning/removal.ts';
import type { Services } from '../../sync/services.ts';
import { deleteChannel } from './changes.ts';

const channelView = z.object({
  id,
  topic: z.string(),
  subscriptions: z.int().describe('How many deliver to it'),
});
type Channel = z.infer<typeof channelView>;

const SELECT_CHANNELS = `
  SELECT substr(name, length($2) + 1) AS id, name AS topic,
         (SELECT count(*) FROM subscriptions WHERE topic = name) AS subscriptions
  FROM delivery_topics WHERE subscriber = $1 AND state <> 'deleting'`;

/** A channel outlives its subscriptions, since its topic may hold matches that have not been read. */
export function channelRoutes(api: Api, services: Pick<Services, 'db' | 'provisioner'>): void {
  const { db } = services;
  const config = { access: 'subscriber' } as const;

  api.get(
    '/v1/channels',
    {
      config,
      schema: {
        summary: 'List channels, each a topic',
        querystring: pageQuery,
        response: { 200: pageOf(channelView) },
      },
    },
    async ({ caller, query }) => {
      const rows = await db.query<Channel>(`${SELECT_CHANNELS} AND name > $3 ORDER BY name LIMIT $4`, [
        caller.id,
        deliveryTopicPrefix(caller.id),
        deliveryTopic(caller.id, query.cursor),
        query.limit + 1,
      ]);
      return toPage(rows, query, (row) => row);
    },
  );

  api.get(
    '/v1/channels/:id',
    { config, schema: { summary: 'Read a channel', params: idParams, response: { 200: channelView } } },
    async ({ caller, params: { id } }) => {
      const [channel] = await db.query<Channel>(`${SELECT_CHANNELS} AND name = $3`, [
        caller.id,
        deliveryTopicPrefix(caller.id),
        deliveryTopic(caller.id, id),
      ]);
      if (!channel) throw notFound('channel', id);
      return channel;
    },
  );

  api.delete(
    '/v1/channels/:id',
    {
      config,
      schema: {
        summary: "Delete an unused channel's topic, read or not",
        params: idParams,
        response: REMOVAL_RESPONSES,
      },
    },
    async ({ caller, params: { id } }, reply) => {
      await changeConfig(db, (tx) => deleteChannel(tx, caller.id, id));
      reply.code(await removalStatus(services, caller.id));
    },
  );
}
