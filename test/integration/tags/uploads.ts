import { once } from 'node:events';
import { request } from 'node:http';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { ADMIN } from '../../support/gateway.ts';
import { admin, gateway, keysIn, settled, startLoader, stopLoaders } from './setup.ts';

describe('uploads', () => {
  beforeAll(() => void startLoader());
  afterAll(stopLoaders);

  test('a file is taken under any content type, as OpenAPI says', async () => {
    for (const type of ['application/json', 'text/csv; charset=utf-8', undefined]) {
      const file = Buffer.from('{"id":1,"typed":1}\n{"id":2}\n');
      const answer = await admin.put('/v1/tag-sets/typed?key=id', file, type && { 'content-type': type });
      expect((await settled(answer.body.job)).result).toMatchObject({ subjects: 2 });
    }
    const { paths } = (await admin.get('/openapi.json')).body;
    expect(paths['/v1/cells'].put.requestBody.content).toHaveProperty('application/octet-stream');
  });

  test('a bad request is refused at once, naming the field', async () => {
    for (const [path, body, field] of [
      ['/v1/tag-sets/a', 'id,a', 'key'],
      ['/v1/tag-sets/a?key=id&encoding=klingon', 'id,a', 'encoding'],
      ['/v1/tag-sets/a?key=id&text=a&number=a', 'id,a', 'number'],
      ['/v1/cells?lon=x&lon=y', 'cell,lon,lat', 'lon'],
      ['/v1/cells?crs=utm', 'cell,lon,lat', 'crs'],
      ['/v1/cells', '', ''],
    ]) {
      expect((await admin.put(path, body)).body).toMatchObject({ status: 422, errors: [{ path: field }] });
    }
    expect((await admin.get('/v1/jobs?cursor=x')).status).toBe(422);
    expect((await admin.get('/v1/jobs/none')).status).toBe(404);
  });

  test('an upload that is too large or cut short makes no job', async () => {
    const form = {
      grant_type: 'client_credentials',
      client_id: ADMIN.clientId,
      client_secret: ADMIN.clientSecret,
    };
    const token = await fetch(`${gateway.url}/v1/token`, { method: 'POST', body: new URLSearchParams(form) });
    const authorization = `Bearer ${(await token.json()).access_token}`;
    function begin(bytes) {
      const headers = { authorization, 'content-length': bytes };
      const started = request(`${gateway.url}/v1/cells`, { method: 'PUT', headers }).on('error', () => {});
      started.write('cell,lon,lat\n1,2,3\n');
      return started;
    }
    const jobs = (await admin.get('/v1/jobs')).body;
    // A loader that another test killed may have left its upload for the sweep.
    const earlier = await keysIn('uploads');
    const ownUploads = async () => (await keysIn('uploads')).filter((key) => !earlier.includes(key));
    expect((await once(begin(2 ** 32), 'response'))[0].statusCode).toBe(413);

    const cut = begin(1000);
    await eventually(async () => expect(await ownUploads()).toHaveLength(1));
    cut.destroy();
    await eventually(async () => expect(await ownUploads()).toEqual([]));
    expect((await admin.get('/v1/jobs')).body).toEqual(jobs);
  });
});
