import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { lastChangeNumber } from '../../../shared/database/change-config.ts';
import { eventually } from '../../support/eventually.ts';
import {
  admin,
  db,
  filesOf,
  gateway,
  jobOf,
  keysIn,
  load,
  published,
  report,
  settled,
  startLoader,
  stopLoaders,
  tagIn,
  upload,
} from './setup.ts';

describe('tag sets', () => {
  beforeAll(() => void startLoader());
  afterAll(stopLoaders);

  test('a tag set reaches its shards, and succeeds only once every shard has it', async () => {
    const table = 'MSISDN,age,segment,zip\n13900000001,37,gold,310000\n0571,,浙江,\n';
    const job = await load('/v1/tag-sets/crm?key=msisdn&text=zip', gzipSync(table));
    expect(job).toMatchObject({ status: 'running', progress: 1, result: { subjects: 2, tags: 3 } });
    const [set] = await published('tag-set', 'crm');
    expect(await tagIn(set, '13900000001', 'age')).toBe(37);
    expect(await tagIn(set, '13900000001', 'zip')).toBe('310000');
    expect(await tagIn(set, '0571', 'segment')).toBe('浙江');

    const change = await lastChangeNumber(db);
    await report(0, change);
    await report(1, change - 1);
    expect((await jobOf(job.id)).status).toBe('running');
    await report(1, change);
    await eventually(async () => expect((await jobOf(job.id)).status).toBe('succeeded'));
    expect((await admin.get('/v1/tag-sets')).body.items).toMatchObject([
      { id: 'crm', subjects: 2, job: job.id },
    ]);
    await eventually(async () => expect(await keysIn('uploads')).toEqual([]));
  });

  test('a subscriber sees the tags that it is granted, and nothing else of this', async () => {
    const shop = await gateway.subscriber('shop', { tags: ['segment', 'later'] });
    expect((await shop.get('/v1/tags')).body).toEqual({
      items: [{ name: 'segment', type: 'string' }],
      next: null,
    });
    expect((await shop.get('/v1/jobs')).body.items).toEqual([]);
    for (const path of ['/v1/tag-sets', '/v1/cells']) expect((await shop.get(path)).status).toBe(403);
    const first = (await admin.get('/v1/tags?limit=2')).body;
    const second = (await admin.get(`/v1/tags?cursor=${first.next}`)).body;
    expect([...first.items, ...second.items].map(({ name }) => name)).toEqual(['age', 'segment', 'zip']);
  });

  test('a table with no rows, or a column cut short, is not loaded unseen', async () => {
    const path = '/v1/tag-sets/scores?key=id';
    const patch = async (query, table) =>
      settled((await admin.patch(`${path}${query}`, table, { 'content-type': 'text/csv' })).body.job);
    expect((await load(path, 'id,score\n')).error).toContain('no rows');
    await load(path, 'id,score,vip\n1,1,y\n2,2,\n03,3,');
    expect((await load(path, 'id,score,vip\n1,1,y\n2,2,\n3,3,')).error).toContain('"03" would become "3"');
    expect((await patch('&mode=delete', 'id\n3')).result.warnings).toEqual([
      expect.stringContaining('none of'),
    ]);
    expect((await patch('&mode=update', 'id,score\n')).result.warnings).toEqual([
      expect.stringContaining('no rows'),
    ]);
    expect((await patch('&mode=columns', 'id,score\n1,9')).error).toContain(
      '"score" would shrink from 3 values to 1',
    );
    expect((await patch('&mode=columns', 'id,vip\n2,y')).error).toBeUndefined();
    expect((await patch('&mode=columns&force=true', 'id,score\n1,9')).error).toBeUndefined();
    expect((await admin.delete('/v1/tag-sets/scores')).status).toBe(204);
  });

  test('a refused table leaves the old version in force, and no file behind', async () => {
    await load('/v1/tag-sets/plans?key=id', 'id,plan\n1,a\n2,a\n3,a\n');
    const files = await keysIn('tag-set');
    for (const [table, cause] of [
      ['id,plan\n1,b\n2\n', 'line 3 has 1 field'],
      ['id,plan\n1,b\n2,b\n2,c\n', 'line 4 repeats the subject "2"'],
      ['id,plan,age\n1,b,1\n2,b,2\n', 'the tag "age" belongs to the set "crm"'],
      ['id,plan\n1,b\n', 'would shrink from 3 subjects to 1'],
    ]) {
      const job = await load('/v1/tag-sets/plans?key=id', table);
      expect(job).toMatchObject({ status: 'failed', error: expect.stringContaining(cause) });
    }
    expect(await published('tag-set', 'plans')).toHaveLength(1);
    await eventually(async () =>
      expect([await keysIn('tag-set'), await keysIn('uploads')]).toEqual([files, []]),
    );
    expect((await load('/v1/tag-sets/plans?key=id&force=true', 'id,plan\n1,b\n')).result.subjects).toBe(1);
  });

  test('a tag in use cannot vanish or change its type', async () => {
    const names = ['filtered', 'shown', 'limit', 'scenario', 'scope', 'unused'];
    const reload = (columns, valueOfTag = () => 1) =>
      load('/v1/tag-sets/used?key=id', `id,${columns}\n1,${columns.map(valueOfTag)}\n`);
    await reload(names);
    const source = { topics: ['usage'], subject: 'id', time: 'ts', fields: { bytes: 'number' } };
    await admin.put('/v1/sources/usage', source);
    const scenario = { source: 'usage', kind: 'total', field: 'bytes', period: 'day' };
    await admin.put('/v1/scenarios/cap', { ...scenario, filter: { 'tags.scenario': [1] } });
    const bank = await gateway.subscriber('bank', {
      scenarios: '*',
      tags: '*',
      scope: { tags: { scope: [1] } },
    });
    const subscription = await bank.post('/v1/subscriptions', {
      id: 'near-cap',
      scenario: 'cap',
      params: { value: { tag: 'limit' } },
      filter: { $or: [{ tags: { filtered: [1] } }, { event: { bytes: [1] } }] },
      tags: ['shown'],
    });
    expect(subscription.status).toBe(201);

    for (const name of names.slice(0, -1)) {
      const { error } = await reload(names.filter((other) => other !== name));
      expect(error).toMatch(new RegExp(`the tag "${name}" is used by .* has no such column`));
    }
    const retyped = await reload(names, (name) => (name === 'limit' ? 'high' : 1));
    expect(retyped.error).toContain('the subscription "near-cap" of "bank", and would become text');
    expect((await reload(names, (name) => (name === 'filtered' ? 'NULL' : 1))).error).toMatch(
      /the tag "filtered" is used by .* would lose every value.*force=true/,
    );
    const emptied = await load('/v1/tag-sets/used?key=id&force=true', `id,${names.slice(0, -1)}\n1,,,,,`);
    expect(emptied.result).toMatchObject({ tags: 5 });
    expect((await admin.delete('/v1/tag-sets/used')).body).toMatchObject({ status: 409, code: 'in-use' });
    expect((await admin.delete('/v1/tag-sets/plans')).status).toBe(204);
    expect((await admin.get('/v1/tag-sets/plans')).status).toBe(404);
    expect((await published('tag-set', 'plans')).at(-1)).toBeNull();
  });

  test('a staged version is withdrawn when its job is cancelled, and never put in force', async () => {
    const before = await published('tag-set', 'used');
    const job = await upload(
      '/v1/tag-sets/used?key=id',
      'id,filtered,shown,limit,scenario,scope\n1,2,2,2,2,2',
    );
    await eventually(async () => expect(await published('next-tag-set', `${job}-1`)).toHaveLength(1));
    expect((await admin.delete(`/v1/jobs/${job}`)).status).toBe(204);
    await eventually(async () => expect((await published('next-tag-set', `${job}-1`)).at(-1)).toBeNull());
    expect(await published('tag-set', 'used')).toEqual(before);
    await eventually(async () => expect(await filesOf(`${job}-1`)).toEqual([]));
  });
});
