import { z } from 'zod';
import { auditState } from '../../../shared/audit/audit.ts';
import { type ConfigTransaction, changeConfig } from '../../../shared/database/change-config.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import { BUILT_IN_QUOTAS, QUOTA_NAMES, type QuotaName, quotasInForce } from '../../../shared/model/quotas.ts';
import { type Quotas, quotasBody } from '../../../shared/model/subscriber.ts';
import { quotaDayOf } from '../../../shared/status/usage-board.ts';
import { calendarOf, DAY_MS } from '../../../shared/time/calendar.ts';
import { type Api, idParams } from '../../http/api.ts';
import { isSameJson } from '../../http/merge-patch.ts';
import { requestsOf } from '../../http/minute-counters.ts';
import type { Services } from '../../sync/services.ts';
import {
  loadSubscriber,
  publishSubscriber,
  type Subscriber,
  selectSubscribers,
} from '../subscribers/queries.ts';
import { storedUseOf } from './stored-use.ts';

const use = z.object({ used: z.number(), limit: z.int().nullable() });
type Use = z.infer<typeof use>;

const each = <T>(of: (quota: QuotaName) => T): Record<QuotaName, T> =>
  Object.fromEntries(QUOTA_NAMES.map((quota) => [quota, of(quota)])) as Record<QuotaName, T>;

const usageView = z.object({ ...each(() => use), matchesPerDay: use.extend({ resetsAt: z.iso.datetime() }) });

/** As the monitor last measured it, over a few seconds. */
async function matchesPerSecondOf(db: Queryable, id: string): Promise<number> {
  const [sampled] = await db.query<{ rate: number }>(
    `SELECT "deliveredRate" AS rate FROM (SELECT figures FROM samples ORDER BY at DESC LIMIT 1) AS latest,
       json_to_recordset(figures -> 'subscribers') AS subscriber (id text, "deliveredRate" float8) WHERE id = $1`,
    [id],
  );
  return Math.round(sampled?.rate ?? 0);
}

async function usageOf(
  { db, counters, status }: Pick<Services, 'db' | 'counters' | 'status'>,
  { id, quotas }: Subscriber,
): Promise<z.infer<typeof usageView>> {
  const day = quotaDayOf(quotas, Date.now());
  const used = {
    ...(await storedUseOf(db, id)),
    requestsPerMinute: (await counters.add(requestsOf(id, quotas.requestsPerMinute), 0)).count,
    matchesPerSecond: await matchesPerSecondOf(db, id),
    matchesPerDay: status.usage.sentTo(id, day),
  };
  const uses = each((quota): Use => ({ used: used[quota], limit: quotas[quota] ?? null }));
  const resetsAt = new Date(calendarOf(quotas.timeZone).instantOf((day + 1) * DAY_MS)).toISOString();
  return { ...uses, matchesPerDay: { ...uses.matchesPerDay, resetsAt } };
}

/** Those that an admin has set. */
async function loadDefaults(db: Queryable): Promise<Quotas> {
  return (await db.query<{ defaults: Quotas }>('SELECT quota_defaults AS defaults FROM cluster'))[0].defaults;
}

/** Returns the last change, if any subscriber's quotas differ for it. */
async function saveDefaults(tx: ConfigTransaction, defaults: Quotas): Promise<number | undefined> {
  if (isSameJson(await loadDefaults(tx), defaults)) return undefined;
  const subscribers = await selectSubscribers(tx, 'true');
  await tx.query('UPDATE cluster SET quota_defaults = $1', [JSON.stringify(defaults)]);
  await auditState(tx, { kind: 'quota-defaults', key: '' }, defaults);
  let change: number | undefined;
  for (const { id, quotas, builtInQuotas, overrides } of subscribers) {
    if (!isSameJson(quotas, quotasInForce({ builtInQuotas, defaults, overrides })))
      change = await publishSubscriber(tx, id);
  }
  return change;
}

export function quotaRoutes(api: Api, services: Pick<Services, 'db' | 'counters' | 'status'>): void {
  const { db, status } = services;
  const config = { access: 'admin' } as const;

  api.put(
    '/v1/quota-defaults',
    {
      config,
      schema: {
        summary: 'Set the quotas of every subscriber that does not override them',
        description: 'One that is left out goes back to its built-in default. `null` is no limit.',
        body: quotasBody,
        response: { 200: quotasBody },
      },
    },
    async ({ body }) => {
      await status.settle(await changeConfig(db, (tx) => saveDefaults(tx, body)));
      return { ...BUILT_IN_QUOTAS, ...body };
    },
  );

  api.get(
    '/v1/quota-defaults',
    {
      config,
      schema: {
        summary: 'Read the default quotas in force',
        querystring: z.strictObject({
          only: z
            .enum(['set', 'built-in'])
            .optional()
            .describe('Those that an admin has set, or the built-in ones'),
        }),
        response: { 200: quotasBody },
      },
    },
    async ({ query }) => ({
      ...(query.only === 'set' ? {} : BUILT_IN_QUOTAS),
      ...(query.only === 'built-in' ? {} : await loadDefaults(db)),
    }),
  );

  api.get(
    '/v1/subscribers/:id/usage',
    {
      config,
      schema: {
        summary: "Read a subscriber's usage against each limit",
        params: idParams,
        response: { 200: usageView },
      },
    },
    async ({ params: { id } }) => usageOf(services, await loadSubscriber(db, id)),
  );

  api.get(
    '/v1/usage',
    {
      config: { access: 'subscriber' },
      schema: { summary: 'Read your usage against each limit', response: { 200: usageView } },
    },
    async ({ caller }) => usageOf(services, await loadSubscriber(db, caller.id)),
  );
}
