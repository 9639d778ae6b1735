import { z } from 'zod';
import type { Queryable } from '../../../shared/database/database.ts';
import { ALL_GRANTS, type Grants, grantedTags } from '../../../shared/model/subscriber.ts';
import { tagCatalog } from '../../../shared/tags/catalog.ts';
import { TAG_TYPES } from '../../../shared/tags/tag-type.ts';
import { loadSubscriber } from '../../access/subscribers/queries.ts';
import type { Caller } from '../../http/access.ts';
import type { Api } from '../../http/api.ts';
import { pageOf, pageQuery, toPage } from '../../http/paging.ts';
import type { Services } from '../../sync/services.ts';

export const tagView = z.object({ name: z.string(), type: z.enum(TAG_TYPES) });

async function grantsOf(db: Queryable, { role, id }: Caller): Promise<Grants> {
  return role === 'subscriber' ? (await loadSubscriber(db, id)).grants : ALL_GRANTS;
}

export function tagRoutes(api: Api, { db }: Pick<Services, 'db'>): void {
  api.get(
    '/v1/tags',
    {
      config: { access: 'any' },
      schema: {
        summary: 'List the tags that you may filter on',
        querystring: pageQuery,
        response: { 200: pageOf(tagView) },
      },
    },
    async ({ caller, query }) => {
      const granted = grantedTags(await grantsOf(db, caller), await tagCatalog(db));
      // A name is free text, so its cursor is that name in hex.
      const rows = [...granted]
        .map(([name, type]) => ({ id: Buffer.from(name, 'utf16le').swap16().toString('hex'), name, type }))
        .filter(({ id }) => id > query.cursor)
        .sort((a, b) => (a.id < b.id ? -1 : 1));
      return toPage(rows, query, ({ name, type }) => ({ name, type }));
    },
  );
}
