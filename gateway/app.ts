import { randomUUID } from 'node:crypto';
import jwt from '@fastify/jwt';
import fastify, { type FastifyBaseLogger, LogController } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { adminRoutes } from './access/accounts/admin-routes.ts';
import { meRoutes } from './access/accounts/me-routes.ts';
import { tokenRoutes } from './access/accounts/token-routes.ts';
import { Tokens } from './access/accounts/tokens.ts';
import { auditRoutes } from './access/audit/routes.ts';
import { quotaRoutes } from './access/quotas/routes.ts';
import { subscriberRoutes } from './access/subscribers/routes.ts';
import { mapRoutes } from './console/map-routes.ts';
import { consoleRoutes } from './console/routes.ts';
import { cellRoutes } from './feeds/cells/routes.ts';
import { deadLetterRoutes } from './feeds/dead-letters/routes.ts';
import { editTestRoutes } from './feeds/edits/routes.ts';
import { liveTagRoutes } from './feeds/live-tags/routes.ts';
import { scenarioRoutes } from './feeds/scenarios/routes.ts';
import { sourceRoutes } from './feeds/sources/routes.ts';
import { sourceTrialRoutes } from './feeds/sources/trials.ts';
import { tagSetRoutes } from './feeds/tag-sets/routes.ts';
import { explainRoutes } from './history/explain-routes.ts';
import { inquiryRoutes } from './history/inquiry-routes.ts';
import { occupancyRoutes } from './history/occupancy-routes.ts';
import { reconciliationRoutes } from './history/reconciliations.ts';
import { rerunRoutes } from './history/rerun-routes.ts';
import { enforceAccess } from './http/access.ts';
import type { Api } from './http/api.ts';
import { serveEtags } from './http/etags.ts';
import { serveOpenApi } from './http/openapi.ts';
import { answerWithProblem } from './http/problem.ts';
import { serverOptions } from './http/server-options.ts';
import { validateRequests } from './http/validation.ts';
import { requestSeconds } from './metrics.ts';
import { alarmRoutes } from './operations/alerts/alarm-routes.ts';
import { alertRoutes } from './operations/alerts/routes.ts';
import { clusterRoutes } from './operations/cluster/routes.ts';
import { healthRoutes } from './operations/health/routes.ts';
import { monitorRoutes } from './operations/monitor/routes.ts';
import { matchReportRoutes } from './operations/reports/match-routes.ts';
import { reportRoutes } from './operations/reports/routes.ts';
import { optOutRoutes } from './privacy/opt-out-routes.ts';
import { privacyRoutes } from './privacy/routes.ts';
import { audienceRoutes } from './subscriptions/audiences/routes.ts';
import { channelRoutes } from './subscriptions/channels/routes.ts';
import { belongingsIn, dependentsIn } from './subscriptions/consequences.ts';
import { fencePreviewRoutes } from './subscriptions/fences/preview-routes.ts';
import { fenceRoutes } from './subscriptions/fences/routes.ts';
import { filterTestRoutes } from './subscriptions/filter-test-routes.ts';
import { liveMatchRoutes } from './subscriptions/live-routes.ts';
import { subscriptionRoutes } from './subscriptions/routes.ts';
import { jobRoutes } from './sync/jobs/routes.ts';
import type { Services } from './sync/services.ts';

const MAX_BODY_BYTES = 2 ** 20;
const SAFE_HEADERS = { 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' };

/** Each gets a scope of its own, so that the body parsers it adds reach no other feature. */
const FEATURES: ((api: Api, services: Services) => void | Promise<void>)[] = [
  tokenRoutes,
  meRoutes,
  adminRoutes,
  healthRoutes,
  (api, services) => sourceRoutes(api, services, dependentsIn(services)),
  sourceTrialRoutes,
  deadLetterRoutes,
  (api, services) => scenarioRoutes(api, services, dependentsIn(services)),
  (api, services) => editTestRoutes(api, services, dependentsIn(services)),
  (api, services) => subscriberRoutes(api, services, belongingsIn(services)),
  quotaRoutes,
  fenceRoutes,
  audienceRoutes,
  (api, services) => liveTagRoutes(api, services, dependentsIn(services)),
  subscriptionRoutes,
  channelRoutes,
  filterTestRoutes,
  alarmRoutes,
  clusterRoutes,
  cellRoutes,
  tagSetRoutes,
  jobRoutes,
  optOutRoutes,
  privacyRoutes,
  auditRoutes,
  explainRoutes,
  rerunRoutes,
  reconciliationRoutes,
  inquiryRoutes,
  monitorRoutes,
  alertRoutes,
  matchReportRoutes,
  reportRoutes,
  fencePreviewRoutes,
  occupancyRoutes,
  liveMatchRoutes,
  mapRoutes,
  consoleRoutes,
];

export async function buildApp(services: Services): Promise<Api> {
  const api = fastify({
    ...(await serverOptions(services.settings)),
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
  api.decorate('tokens', new Tokens(api.jwt, services));
  // Answers hold secrets and people's whereabouts, and users' text that no browser may take for a page.
  api.addHook('onRequest', async (_request, reply) => void reply.headers(SAFE_HEADERS));
  api.addHook('onResponse', async ({ method, routeOptions }, { statusCode: status, elapsedTime }) => {
    if (routeOptions.url)
      requestSeconds.observe({ method, route: routeOptions.url, status }, elapsedTime / 1000);
  });
  enforceAccess(api, services);
  serveEtags(api, services);
  await serveOpenApi(api);
  for (const feature of FEATURES) await api.register(async (scope: Api) => feature(scope, services));
  return api;
}
