import { randomUUID } from 'node:crypto';
import jwt from '@fastify/jwt';
import fastify, { type FastifyBaseLogger, LogController } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { alarmRoutes } from './alarms/routes.ts';
import { audienceRoutes } from './audiences/routes.ts';
import { cellRoutes } from './cells/routes.ts';
import { channelRoutes } from './channels/routes.ts';
import { deadLetterRoutes } from './dead-letters/routes.ts';
import { fenceRoutes } from './fences/routes.ts';
import { filterTestRoutes } from './filter-tests/routes.ts';
import { healthRoutes } from './health/routes.ts';
import { enforceAccess } from './http/access.ts';
import type { Api } from './http/api.ts';
import { serveOpenApi } from './http/openapi.ts';
import { answerWithProblem } from './http/problem.ts';
import { validateRequests } from './http/validation.ts';
import { jobRoutes } from './jobs/routes.ts';
import { liveTagRoutes } from './live-tags/routes.ts';
import { scenarioRoutes } from './scenarios/routes.ts';
import type { Services } from './services.ts';
import { sourceRoutes } from './sources/routes.ts';
import { sourceTrialRoutes } from './sources/trials.ts';
import { subscriberRoutes } from './subscribers/routes.ts';
import { subscriptionRoutes } from './subscriptions/routes.ts';
import { tagSetRoutes } from './tag-sets/routes.ts';
import { tokenRoutes } from './tokens/routes.ts';

const MAX_BODY_BYTES = 2 ** 20;

/** Each gets a scope of its own, so that the body parsers it adds reach no other feature. */
const FEATURES: ((api: Api, services: Services) => void | Promise<void>)[] = [
  tokenRoutes,
  healthRoutes,
  sourceRoutes,
  sourceTrialRoutes,
  deadLetterRoutes,
  scenarioRoutes,
  subscriberRoutes,
  fenceRoutes,
  audienceRoutes,
  liveTagRoutes,
  subscriptionRoutes,
  channelRoutes,
  filterTestRoutes,
  alarmRoutes,
  cellRoutes,
  tagSetRoutes,
  jobRoutes,
];

export async function buildApp(services: Services): Promise<Api> {
  const api = fastify({
    loggerInstance: services.log as FastifyBaseLogger,
    // A request's URL can hold a subject.
    logController: new LogController({ disableRequestLogging: true }),
    genReqId: () => randomUUID(),
    bodyLimit: MAX_BODY_BYTES,
    // Longer than any URL that Node accepts, so that the route's schema is what refuses a long id.
    routerOptions: { maxParamLength: 65_536 },
    frameworkErrors: answerWithProblem,
    return503OnClosing: false,
  }).withTypeProvider<ZodTypeProvider>();
  api.setErrorHandler(answerWithProblem);
  validateRequests(api);
  await api.register(jwt, { secret: services.settings.WEIR_TOKEN_SECRET, verify: { algorithms: ['HS256'] } });
  enforceAccess(api, services);
  await serveOpenApi(api);
  for (const feature of FEATURES) await api.register(async (scope: Api) => feature(scope, services));
  return api;
}
