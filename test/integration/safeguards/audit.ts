import { describe, expect, test } from 'vitest';
import { unseal } from '../../../shared/sealing/seal.ts';
import { login } from '../../support/api.ts';
import { ok } from '../../support/live.ts';
import { admin, db, finished, secrets, stack, subscribe } from './setup.ts';

describe('the audit log', () => {
  const entries = async (query) => (await ok(admin.get(`/v1/audit?${query}`))).items.reverse();

  test('has who changed what, from what, to what: also through a job, or as a consequence', async () => {
    const cy = await login(
      stack.info().gatewayUrl,
      await ok(admin.post('/v1/admins', { id: 'cy', role: 'admin' })),
    );
    await finished(cy.put('/v1/tag-sets/extra?key=id', 'id,vip\n1,yes'));
    const shop = await subscribe('audited', 'hidden', { tags: ['vip'] });
    await ok(shop.patch('/v1/subscriptions/s', { cooldownSeconds: 5 }));
    await ok(cy.patch('/v1/subscribers/audited', { grants: { tags: [] } }));
    await ok(shop.delete('/v1/subscriptions/s'));

    expect(await entries('kind=subscription&key=audited/s')).toMatchObject([
      {
        actor: 'subscriber.audited',
        address: '127.0.0.1',
        action: 'create',
        before: null,
        after: { cooldownSeconds: 0 },
      },
      {
        actor: 'subscriber.audited',
        action: 'update',
        before: { cooldownSeconds: 0 },
        after: { cooldownSeconds: 5 },
      },
      { actor: 'admin.cy', action: 'update', before: { running: true }, after: { running: false } },
      { actor: 'subscriber.audited', action: 'delete', after: null },
    ]);
    const own = await entries('actor=admin.cy');
    expect(own.map(({ kind }) => kind)).toEqual(['job', 'tag-set', 'subscription', 'subscriber']);
    expect(own[3]).toMatchObject({ before: { grants: { tags: '*' } }, after: { grants: { tags: [] } } });
    expect(await entries(`actor=admin.cy&from=${own[0].at}&to=${own[1].at}`)).toEqual([own[0]]);
  });

  test('cannot be changed, and is exported with no secret, no subject and no formula', async () => {
    for (const statement of ["UPDATE audit SET actor = 'nobody'", 'DELETE FROM audit', 'TRUNCATE audit']) {
      await expect(db.query(statement)).rejects.toThrow('append-only');
    }
    await ok(
      admin.put(`/v1/live-tags/${encodeURIComponent('=1+1,"x"')}`, {
        source: 'past',
        kind: 'count',
        days: 1,
      }),
    );
    const registry = { url: 'http://127.0.0.1:1', username: 'u', password: 'a-registry-secret' };
    await ok(
      admin.put('/v1/sources/avro', {
        topics: ['none'],
        subject: 'id',
        time: 'ts',
        format: 'avro',
        schemaRegistry: registry,
        paused: true,
      }),
    );
    secrets.push(
      registry.password,
      ...(await db.query('SELECT sealed_secret AS secret FROM subscribers')).flatMap(({ secret }) => [
        secret,
        unseal(secret),
      ]),
    );

    const csv = await ok(admin.get('/v1/audit/export'));
    expect(csv).toContain(`"live-tag","'=1+1,""x"""`);
    const lines = await ok(admin.get('/v1/audit/export?format=jsonl'));
    expect(lines.trim().split('\n')).toHaveLength((await db.query('SELECT FROM audit')).length);
    expect(secrets.filter((secret) => lines.includes(secret))).toEqual([]);
    expect(lines).not.toMatch(/139000000\d{2}|13900000[1-4]\d{2}/);
  });
});
