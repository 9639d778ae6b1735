import type { FastifyRequest } from 'fastify';
import type { Quotas } from '../../shared/model/subscriber.ts';
import type { Services } from '../services.ts';
import type { Api } from './api.ts';
import { Problem, unauthenticated } from './problem.ts';
import { limitRate } from './rate-limit.ts';

/** Who may call a route. `any` is any caller with a token; `public` needs none. */
export type Access = 'public' | 'any' | 'admin' | 'subscriber';

export interface Caller {
  role: 'admin' | 'subscriber';
  id: string;
}

declare module 'fastify' {
  interface FastifyContextConfig {
    access?: Access;
    /** What a 415 tells the client to send, if not JSON. */
    mediaType?: string;
  }
  interface FastifyRequest {
    /** Set on every route that is not public. */
    caller: Caller;
  }
}

async function identify(request: FastifyRequest, services: Services): Promise<Caller> {
  if (request.headers.authorization === undefined) {
    throw unauthenticated('send "Authorization: Bearer TOKEN", with a token from POST /v1/token');
  }
  const { role, sub: id } = await request.jwtVerify<{ role: Caller['role']; sub: string }>().catch(() => {
    throw unauthenticated('the token is not valid, or has expired');
  });
  if (role === 'admin') return { role, id };
  // Looked up each time, so that a deleted subscriber's tokens stop at once on every gateway.
  const [subscriber] = await services.db.query<{ quotas: Quotas }>(
    "SELECT quotas FROM subscribers WHERE id = $1 AND state = 'active'",
    [id],
  );
  if (!subscriber) throw unauthenticated('this subscriber has been deleted');
  await limitRate(services.redis, id, subscriber.quotas.requestsPerMinute);
  return { role, id };
}

/** Enforces each route's `config.access` before its body is read. A route without one stops the start. */
export function enforceAccess(api: Api, services: Services): void {
  api.decorateRequest('caller');
  api.addHook('onRoute', (route) => {
    if (route.config?.access === undefined) {
      throw new Error(`${route.method} ${route.url} does not say who may call it: set config.access`);
    }
  });
  api.addHook('onRequest', async (request) => {
    if (request.is404) throw new Problem('not-found', `there is no route ${request.method} ${request.url}`);
    const { access } = request.routeOptions.config;
    if (access === 'public') return;
    request.caller = await identify(request, services);
    if (access !== 'any' && access !== request.caller.role) {
      throw new Problem('forbidden', `only ${access === 'admin' ? 'an admin' : 'a subscriber'} may do this`);
    }
  });
}
