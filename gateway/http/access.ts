import type { FastifyContextConfig, FastifyRequest } from 'fastify';
import { type Actor, actAs } from '../../shared/audit/actor.ts';
import { type AuditEvent, auditEvent } from '../../shared/audit/audit.ts';
import type { Queryable } from '../../shared/database/database.ts';
import { type Account, ROLES, type Role } from './account.ts';
import type { Api } from './api.ts';
import { type MinuteCounters, rateLimited, requestsOf } from './minute-counters.ts';
import { ownerOf } from './owner.ts';
import { Problem, unauthenticated } from './problem.ts';

/** Who may call a route. `any` is any caller with a token; `public` needs none. */
export type Access = 'public' | 'any' | 'admin' | 'subscriber';

export type Caller = Pick<Account, 'role' | 'id' | 'clientId'>;

export interface TokenService {
  issue(clientId: string, secretHash: string): string;
  /** Undefined if the token is not valid, or no longer. */
  accountOf(token: string): Promise<Account | undefined>;
  signOut(token: string): Promise<void>;
}

declare module 'fastify' {
  interface FastifyInstance {
    tokens: TokenService;
  }
  interface FastifyContextConfig {
    access?: Access;
    /** Though its access is `subscriber`, an admin may call it too, with `?subscriber=`. */
    isOpenToAdmins?: boolean;
    /** It changes nothing, though it is no GET, so a reader may call it. */
    isReadOnly?: boolean;
    /** Its answer tells of particular people. Readers may not call it, and each answer is audited before it leaves. */
    revealsSubjects?: boolean;
    /** What a 415 tells the client to send, if not JSON. */
    mediaType?: string;
  }
  interface FastifyRequest {
    /** Set on every route that is not public. */
    caller: Caller;
    /** Whose things are meant: the caller's, unless an admin names a subscriber on a route that is open to admins. */
    owner: string;
    /** What a route that reveals subjects adds to its audit entry. */
    lookedUp?: Pick<AuditEvent, 'subscriber' | 'subjects' | 'detail'>;
  }
}

const NAME_OF_ROLE = { admin: 'an admin', reader: 'a reader', subscriber: 'a subscriber' };

export function rolesOf(
  method: string,
  { access, isOpenToAdmins, isReadOnly, revealsSubjects }: FastifyContextConfig,
): Role[] {
  const isHarmless = (method === 'GET' || method === 'HEAD' || isReadOnly) && !revealsSubjects;
  const roles = ROLES.filter((role) => role !== 'reader' || isHarmless);
  if (access === 'admin' || (access === 'subscriber' && !isOpenToAdmins)) {
    return roles.filter((role) => (role === 'subscriber') === (access === 'subscriber'));
  }
  return roles;
}

/** Throws unless the request's token is good now. A long answer asks again from time to time. */
export async function authenticate({ headers, server }: FastifyRequest): Promise<Account> {
  const token = headers.authorization?.match(/^Bearer +(\S+)$/i)?.[1];
  if (token === undefined)
    throw unauthenticated('send "Authorization: Bearer TOKEN", with a token from POST /v1/token');
  const account = await server.tokens.accountOf(token);
  if (!account) throw unauthenticated('the token is not valid, has expired or was revoked');
  if (account.isSuspended) throw new Problem('suspended', 'this subscriber is suspended');
  return account;
}

async function limitRate(counters: MinuteCounters, { role, id, requestsPerMinute }: Account): Promise<void> {
  if (role !== 'subscriber') return;
  const counting = counters.add(requestsOf(id, requestsPerMinute), 1);
  if (requestsPerMinute === null || requestsPerMinute === undefined) return;
  const window = await counting;
  if (window.count > requestsPerMinute) {
    throw rateLimited(`the quota is ${requestsPerMinute} requests a minute`, window);
  }
}

export const actorOf = ({ caller, ip }: FastifyRequest): Actor | null =>
  caller ? { name: caller.clientId, address: ip } : null;

/** Enforces each route's `config.access` before its body is read. A route without one stops the start. */
export function enforceAccess(api: Api, { db, counters }: { db: Queryable; counters: MinuteCounters }): void {
  api.decorateRequest('caller');
  api.decorateRequest('owner', '');
  api.decorateRequest('lookedUp');
  api.addHook('onRoute', (route) => {
    if (route.config?.access === undefined) {
      throw new Error(`${route.method} ${route.url} does not say who may call it: set config.access`);
    }
    const { handler } = route;
    route.handler = function (request, reply) {
      return actAs(actorOf(request), () => handler.call(this, request, reply));
    };
  });

  api.addHook('onRequest', async (request) => {
    if (request.is404) throw new Problem('not-found', `there is no route ${request.method} ${request.url}`);
    const { config } = request.routeOptions;
    if (config.access === 'public') return;
    const account = await authenticate(request);
    await limitRate(counters, account);
    request.caller = account;
    const roles = rolesOf(request.method, config);
    if (!roles.includes(account.role)) {
      throw new Problem(
        'forbidden',
        `only ${roles.map((role) => NAME_OF_ROLE[role]).join(' or ')} may do this`,
      );
    }
    request.owner = config.isOpenToAdmins ? ownerOf(account, request.query) : account.id;
  });

  api.addHook('preSerialization', async (request) => {
    const { routeOptions, caller, lookedUp, url } = request;
    if (!routeOptions.config.revealsSubjects) return;
    const subscriber = caller.role === 'subscriber' ? caller.id : undefined;
    // Without the query, which may hold a subject.
    const event = {
      action: 'look-up',
      kind: 'route',
      key: url.split('?')[0],
      subscriber,
      ...lookedUp,
    } as const;
    await auditEvent(db, event, actorOf(request) ?? undefined);
  });
}
