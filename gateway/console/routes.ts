/** Serves the console, which is built from `app/` and calls only the public API. */
import { fileURLToPath } from 'node:url';
import serveFiles from '@fastify/static';
import { z } from 'zod';
import type { Api } from '../http/api.ts';
import type { Services } from '../sync/services.ts';
import { loadTiles } from './map-routes.ts';

const BUILT = fileURLToPath(new URL('built', import.meta.url));

function policyWith(tileOrigin: string): string {
  const directives = {
    'default-src': "'none'",
    'script-src': "'self'",
    'style-src': "'self'",
    'worker-src': "'self'",
    'img-src': `'self' data: blob: ${tileOrigin}`,
    'connect-src': `'self' ${tileOrigin}`,
    'base-uri': "'none'",
    'form-action': "'none'",
    'frame-ancestors': "'none'",
  };
  return Object.entries(directives)
    .map((directive) => directive.join(' ').trim())
    .join('; ');
}

export async function consoleRoutes(api: Api, { db }: Pick<Services, 'db'>): Promise<void> {
  await api.register(serveFiles, { root: BUILT, serve: false, suppressWarning: true });
  const route = { config: { access: 'public' }, schema: { hide: true } } as const;

  for (const path of ['/', '/console'])
    api.get(path, route, (_request, reply) => reply.redirect('/console/'));

  api.get(
    '/console/assets/:name',
    { ...route, schema: { hide: true, params: z.object({ name: z.string().regex(/^\w[\w.-]{0,99}$/) }) } },
    ({ params }, reply) =>
      // Its name holds a hash of its content.
      reply.sendFile(`assets/${params.name}`, { maxAge: '1y', immutable: true }),
  );

  api.get('/console/*', route, async (_request, reply) => {
    // With PostgreSQL down, the page still loads, and says so.
    const tiles = await loadTiles(db).catch(() => null);
    reply.headers({
      'content-security-policy': policyWith(tiles ? new URL(tiles.url).origin : ''),
      'referrer-policy': 'strict-origin',
    });
    return reply.sendFile('index.html', { cacheControl: false, etag: false, lastModified: false });
  });
}
