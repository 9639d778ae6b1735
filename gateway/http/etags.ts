/** ETags and conditional changes (RFC 9110, section 13), for every route of every item. */

import { createHmac } from 'node:crypto';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { aroundNextChange } from '../../shared/database/change-config.ts';
import type { Queryable } from '../../shared/database/database.ts';
import type { GatewaySettings } from '../../shared/settings.ts';
import type { Api } from './api.ts';
import { type Asked, ITEMS, type Item, newestVersion, versionInForce } from './items.ts';
import { Problem } from './problem.ts';

interface EtagServices {
  db: Queryable;
  settings: Pick<GatewaySettings, 'WEIR_TOKEN_SECRET'>;
}

export const isItemChange = (method: string): boolean => ['PUT', 'PATCH', 'DELETE'].includes(method);
const isItemRead = (method: string): boolean => method === 'GET' || method === 'HEAD';

const listOf = (header: string | undefined): string[] | undefined =>
  header?.split(',').map((etag) => etag.trim());

/** `etag` is undefined if there is no such item. */
function requirePreconditions(headers: FastifyRequest['headers'], etag: string | undefined): void {
  const [wanted, unwanted] = [listOf(headers['if-match']), listOf(headers['if-none-match'])];
  const refuse = (detail: string): Problem => new Problem('precondition-failed', detail);
  if (etag === undefined) {
    if (wanted) throw refuse('If-Match was sent, but this does not exist: it may have been deleted');
    return;
  }
  if (wanted && !wanted.includes('*') && !wanted.includes(etag)) {
    throw refuse('this has changed since the ETag in If-Match was read: read it again');
  }
  if (unwanted?.some((each) => ['*', etag, `W/${etag}`].includes(each))) {
    throw refuse('If-None-Match was sent, but this exists already');
  }
}

/** One request's dealings with its item. */
class Exchange {
  readonly #services: EtagServices;
  readonly #item: Item;
  readonly #request: FastifyRequest;
  readonly #reply: FastifyReply;
  readonly #asked: Asked;

  constructor(services: EtagServices, item: Item, request: FastifyRequest, reply: FastifyReply) {
    const { owner, caller } = request;
    const [parameter = ''] = Object.values(request.params as Record<string, string>);
    this.#services = services;
    this.#item = item;
    this.#request = request;
    this.#reply = reply;
    this.#asked = { key: item.key ?? parameter, owner, isSubscriber: caller.role === 'subscriber' };
  }

  /** The ETag is read first. If an edit comes between, it is older than the body, and so lets nothing be lost. */
  async read(handle: () => unknown): Promise<unknown> {
    this.#send(await versionInForce(this.#services.db, this.#item, this.#asked));
    return handle();
  }

  async change(handle: () => unknown): Promise<unknown> {
    // An upload is stored before its transaction, and should not be sent in vain.
    if (this.#item.loadedBy) await this.#check(this.#services.db);
    return aroundNextChange(async (tx, work) => {
      await this.#check(tx);
      const result = await work();
      if (this.#request.method !== 'DELETE') this.#send(await newestVersion(tx, this.#item, this.#asked));
      return result;
    }, handle);
  }

  async #check(db: Queryable): Promise<void> {
    const { headers } = this.#request;
    if (headers['if-match'] === undefined && headers['if-none-match'] === undefined) return;
    const version = await newestVersion(db, this.#item, this.#asked);
    requirePreconditions(headers, version === null ? undefined : this.#etagOf(version));
  }

  #send(version: string | null): void {
    if (version !== null) this.#reply.header('etag', this.#etagOf(version));
  }

  /** Keyed, or a subscriber could test guesses at the parts of a scenario that it is not shown. */
  #etagOf(version: string): string {
    const hmac = createHmac('sha256', this.#services.settings.WEIR_TOKEN_SECRET).update(`etag ${version}`);
    return `"${hmac.digest('base64url').slice(0, 22)}"`;
  }
}

/** A route that changes an item, or reads one by its id, stops the start unless `ITEMS` has it. */
export function serveEtags(api: Api, services: EtagServices): void {
  api.addHook('onRoute', (route) => {
    const [method, item, { handler }] = [String(route.method), ITEMS[route.url], route];
    if (item === undefined) {
      if (!isItemChange(method) && !/^\/v1\/.*\/:\w+$/.test(route.url)) return;
      throw new Error(`${method} ${route.url} has no ETag: add it to ITEMS`);
    }
    if (!isItemChange(method) && !isItemRead(method)) return;
    route.handler = async function (request, reply) {
      const exchange = new Exchange(services, item, request, reply);
      const handle = (): unknown => handler.call(this, request, reply);
      try {
        return await (isItemRead(method) ? exchange.read(handle) : exchange.change(handle));
      } catch (error) {
        // A 404 must not tell that a thing exists which the caller may not see.
        reply.removeHeader('etag');
        throw error;
      }
    };
  });
}
