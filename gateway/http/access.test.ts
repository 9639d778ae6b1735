import fastify from 'fastify';
import { expect, test } from 'vitest';
import { enforceAccess } from './access.ts';

test('a route that does not say who may call it stops the start', async () => {
  const api = fastify();
  enforceAccess(api, {});
  api.register(async (feature) => void feature.get('/v1/forgotten', async () => 'secret'));
  await expect(api.ready()).rejects.toThrow('GET /v1/forgotten does not say who may call it');
});
