import { z } from 'zod';
import { auditState } from '../../../shared/audit/audit.ts';
import { type ConfigTransaction, changeConfig } from '../../../shared/database/change-config.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import { type Quotas, quotasBody } from '../../../shared/model/subscriber.ts';
import { quotaDayOf } from '../../../shared/status/usage-board.ts';
import { calendarOf, DAY_MS } from '../../../shared/time/calendar.ts';
import { type Api, idParams } from '../../http/api.ts';
import { isSameJson } from '../../http/merge-patch.ts';
import { requestsOf } from '../../http/minute-counters.ts';
import type { Services } from '../../sync/services.ts';
import {
  countOwned,
  loadSubscriber,
  publishSubscriber,
  type Subscriber,
  selectSubscribers,
} from '../subscribers/queries.ts';

const use = z.object({ used: z.int(), limit: z.int().nullable() });

const usageView = z.object({
  subscriptions: use,
  fences: use,
  audiences: use,
  topics: use,
  requestsPerMinute: use,
  matchesPerDay: use.extend({ resetsAt: z.iso.datetime() }),
});

async function usageOf(
  { db, counters, status }: Pick<Services, 'db' | 'counters' | 'status'>,
  { id, quotas }: Subscriber,
): Promise<z.infer<typeof usageView>> {
  const against = (quota: Exclude<keyof Quotas, 'timeZone'>, used: number): z.infer<typeof use> => ({
    used,
    limit: quotas[quota] ?? null,
  });
  const counted = async (quota: Parameters<typeof countOwned>[2]): Promise<z.infer<typeof use>> =>
    against(quota, await countOwned(db, id, quota));
  const day = quotaDayOf(quotas, Date.now());
  const resetsAt = new Date(calendarOf(quotas.timeZone).instantOf((day + 1) * DAY_MS)).toISOString();
  return {
    subscriptions: await counted('subscriptions'),
    fences: await counted('fences'),
    audiences: await counted('audiences'),
    topics: await counted('topics'),
    requestsPerMinute: against(
      'requestsPerMinute',
      (await counters.add(requestsOf(id, quotas.requestsPerMinute), 0)).count,
    ),
    matchesPerDay: { ...against('matchesPerDay', status.usage.sentTo(id, day)), resetsAt },
  };
}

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
  for (const { id, quotas, overrides } of subscribers) {
    if (!isSameJson(quotas, { ...defaults, ...overrides })) change = await publishSubscriber(tx, id);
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
        body: quotasBody,
        response: { 200: quotasBody },
      },
    },
    async ({ body }) => {
      await status.settle(await changeConfig(db, (tx) => saveDefaults(tx, body)));
      return body;
    },
  );

  api.get(
    '/v1/quota-defaults',
    { config, schema: { summary: 'Read the default quotas', response: { 200: quotasBody } } },
    () => loadDefaults(db),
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
