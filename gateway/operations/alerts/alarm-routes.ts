import { z } from 'zod';
import type { Api } from '../../http/api.ts';
import { pageOf, pageQuery, toPage } from '../../http/paging.ts';
import type { Services } from '../../sync/services.ts';
import { loadedStatus } from '../../sync/status/loaded-status.ts';

const alarmView = z.object({
  id: z.string(),
  code: z.string(),
  message: z.string(),
  raisedAt: z.iso.datetime(),
});

export function alarmRoutes(api: Api, services: Pick<Services, 'status'>): void {
  api.get(
    '/v1/alarms',
    {
      config: { access: 'admin' },
      schema: {
        summary: 'List what was lost or is broken',
        querystring: pageQuery,
        response: { 200: pageOf(alarmView) },
      },
    },
    async ({ query }) => {
      // An alarm's id is free text, so its cursor is that id in hex.
      const rows = loadedStatus(services)
        .alarms()
        .map((alarm) => ({ id: Buffer.from(alarm.id).toString('hex'), alarm }))
        .filter(({ id }) => id > query.cursor)
        .sort((a, b) => (a.id < b.id ? -1 : 1));
      return toPage(rows, query, ({ alarm: { id, code, message, raisedAtMs } }) => ({
        id,
        code,
        message,
        raisedAt: new Date(raisedAtMs).toISOString(),
      }));
    },
  );
}
