import { z } from 'zod';
import { grantsBody } from '../../../shared/model/subscriber.ts';
import { ROLES } from '../../http/account.ts';
import type { Api } from '../../http/api.ts';
import type { Services } from '../../sync/services.ts';
import { loadSubscriber } from '../subscribers/queries.ts';

const meView = z.object({
  role: z.enum(ROLES),
  id: z.string(),
  clientId: z.string(),
  grants: grantsBody
    .omit({ scope: true })
    .optional()
    .describe("A subscriber's, but for its scope, which may name what is not granted"),
});

export function meRoutes(api: Api, { db }: Pick<Services, 'db'>): void {
  api.get(
    '/v1/me',
    { config: { access: 'any' }, schema: { summary: 'Say whose token this is', response: { 200: meView } } },
    async ({ caller: { role, id, clientId } }) => {
      if (role !== 'subscriber') return { role, id, clientId };
      const { scope: _, ...grants } = (await loadSubscriber(db, id)).grants;
      return { role, id, clientId, grants };
    },
  );
}
