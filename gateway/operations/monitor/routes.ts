import { z } from 'zod';
import type { Api } from '../../http/api.ts';
import { unavailable } from '../../http/problem.ts';
import type { Services } from '../../sync/services.ts';
import { costRoutes } from '../costs/routes.ts';
import { pipelineView, subscriberFigures } from './pipeline.ts';
import { figuresOfLast, latestFigures } from './series.ts';

const seriesQuery = z.strictObject({ hours: z.coerce.number().min(0.01).max(192).default(1) });

export function monitorRoutes(api: Api, services: Pick<Services, 'db' | 'status'>): void {
  const { db } = services;
  costRoutes(api, services);

  api.get(
    '/v1/pipeline',
    {
      config: { access: 'admin' },
      schema: { summary: 'Show each stage, and name the bottleneck', response: { 200: pipelineView } },
    },
    async () => {
      const pipeline = await latestFigures(db);
      if (!pipeline) throw unavailable('the pipeline has not been sampled yet');
      return pipeline;
    },
  );

  api.get(
    '/v1/pipeline/series',
    {
      config: { access: 'admin' },
      schema: {
        summary: 'Show the stages over time',
        querystring: seriesQuery,
        response: {
          200: z.object({ items: z.array(pipelineView.omit({ subscribers: true, bottleneck: true })) }),
        },
      },
    },
    async ({ query }) => ({
      items: (await figuresOfLast(db, query.hours)).map(({ subscribers, bottleneck, ...stages }) => stages),
    }),
  );

  api.get(
    '/v1/usage/series',
    {
      config: { access: 'subscriber' },
      schema: {
        summary: 'Show your matches, delay, lag and quota over time',
        querystring: seriesQuery,
        response: {
          200: z.object({
            items: z.array(subscriberFigures.omit({ id: true }).extend({ at: z.iso.datetime() })),
          }),
        },
      },
    },
    async ({ caller, query }) => ({
      items: (await figuresOfLast(db, query.hours)).flatMap(({ at, subscribers }) =>
        subscribers.filter(({ id }) => id === caller.id).map(({ id, ...own }) => ({ ...own, at })),
      ),
    }),
  );
}
