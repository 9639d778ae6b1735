import swagger from '@fastify/swagger';
import { jsonSchemaTransform, jsonSchemaTransformObject } from 'fastify-type-provider-zod';
import { rolesOf } from './access.ts';
import type { Api } from './api.ts';
import { problemBody } from './problem.ts';

const problemResponse = {
  description: 'A problem',
  content: { 'application/problem+json': { schema: problemBody } },
};

/** Describes every route that is added after it. */
export async function serveOpenApi(api: Api): Promise<void> {
  const clientCredentials = { tokenUrl: '/v1/token', scopes: {} };
  await api.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'Weir', version: '1', description: 'Subscribe by REST, read the matches from Kafka' },
      components: { securitySchemes: { token: { type: 'oauth2', flows: { clientCredentials } } } },
    },
    transform: (document) => {
      const { config = {}, method } = document.route;
      const { access } = config;
      const schema = {
        tags: [document.url.replace(/^\/v1/, '').split('/')[1]],
        ...document.schema,
        'x-roles': access === 'public' ? 'anyone' : rolesOf(String(method), config),
        security: access === 'public' ? [] : [{ token: [] }],
        response: { ...(document.schema?.response as object), default: problemResponse },
      };
      return jsonSchemaTransform({ ...document, schema });
    },
    transformObject: jsonSchemaTransformObject,
  });
  api.get('/openapi.json', { config: { access: 'public' }, schema: { hide: true } }, async () =>
    api.swagger(),
  );
}
