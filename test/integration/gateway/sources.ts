import { describe, expect, test } from 'vitest';
import { lastChangeNumber } from '../../../shared/database/change-config.ts';
import { TOPICS } from '../../../shared/topics.ts';
import {
  admin,
  appender,
  db,
  expectInvalid,
  expectProblem,
  gateway,
  kafka,
  LAKE,
  published,
  SOURCE,
} from './setup.ts';

describe('sources and scenarios', () => {
  test('"latest" is fixed for each topic when it joins the source', async () => {
    const produce = (topic) => appender.append(topic, 0, [{ key: null, value: '{}' }]);
    for (const name of ['first', 'second']) await kafka.admin.ensureTopic({ name, partitions: 2 });
    await produce('first');
    const created = await admin.put('/v1/sources/feed', { ...SOURCE, topics: ['first', 'later'] });
    expect(created).toMatchObject({
      status: 201,
      body: { deadLetterTopic: TOPICS.deadLetters, clock: null },
    });
    expect(created.body.warnings).toEqual([expect.stringContaining('"later" does not exist')]);

    await kafka.admin.ensureTopic({ name: 'later', partitions: 1 });
    for (const topic of ['first', 'later', 'second', 'second']) await produce(topic);
    const edited = { ...SOURCE, topics: ['first', 'later', 'second'] };
    expect((await admin.put('/v1/sources/feed', edited)).status).toBe(200);
    expect((await published('source', 'feed')).startOffsets).toEqual([
      ['first', [1, 0]],
      ['second', [2, 0]],
    ]);
    expectInvalid(await admin.put('/v1/sources/feed', { ...edited, startFrom: 'earliest' }), 'startFrom');
    expect((await admin.delete('/v1/sources/feed')).status).toBe(204);
    expect(await published('source', 'feed')).toBeNull();
    expectProblem(await admin.get('/v1/sources/feed'), 404, 'not-found');
  });

  test('an unchanged PUT records nothing, and a serial changes only with the meaning of the state', async () => {
    const body = { source: 'signalling', kind: 'change', field: 'rat' };
    await admin.put('/v1/scenarios/changed', body);
    const { serial } = await published('scenario', 'changed');
    const before = await lastChangeNumber(db);
    expect((await admin.put('/v1/scenarios/changed', { ...body, fireOnFirst: false })).status).toBe(200);
    expect((await admin.put('/v1/sources/signalling', SOURCE)).status).toBe(200);
    expect(await lastChangeNumber(db)).toBe(before);
    await admin.put('/v1/scenarios/changed', { ...body, filter: { previous: { rat: ['4G'] } } });
    expect((await published('scenario', 'changed')).serial).toBe(serial);
    await admin.put('/v1/scenarios/changed?force=true', { ...body, field: 'bytes' });
    expect((await published('scenario', 'changed')).serial).toBeGreaterThan(serial);
  });

  test('what is in use can be neither deleted nor broken', async () => {
    await admin.put('/v1/sources/used', SOURCE);
    await admin.put('/v1/scenarios/used', { source: 'used', kind: 'enter' });
    const user = await gateway.subscriber('user');
    await user.put('/v1/fences/lake', LAKE);
    const filter = { event: { rat: ['5G'] } };
    await user.post('/v1/subscriptions', { id: 's', scenario: 'used', params: { fences: ['lake'] }, filter });
    const before = await lastChangeNumber(db);
    for (const answer of [
      await admin.put('/v1/sources/used', { ...SOURCE, cell: undefined }),
      await admin.put('/v1/sources/used', { ...SOURCE, identifying: ['rat'] }),
      await admin.put('/v1/scenarios/used', { source: 'used', kind: 'dwell' }),
      await admin.delete('/v1/sources/used'),
      await admin.delete('/v1/scenarios/used'),
      await user.delete('/v1/fences/lake'),
      await user.delete('/v1/channels/used'),
    ]) {
      expectProblem(answer, 409, 'in-use');
    }
    expect(await lastChangeNumber(db)).toBe(before);
    for (const path of ['subscriptions/s', 'fences/lake', 'channels/used'])
      expect((await user.delete(`/v1/${path}`)).status).toBe(204);
    for (const path of ['scenarios/used', 'sources/used'])
      expect((await admin.delete(`/v1/${path}`)).status).toBe(204);
    expect(await kafka.admin.listTopics()).not.toContain('weir.out.user.used');
  });

  test('a subscriber sees the scenarios granted, cut to its grants', async () => {
    const where = { event: { imsi: [{ prefix: '460' }] } };
    await admin.put('/v1/scenarios/sim-change', {
      source: 'signalling',
      kind: 'change',
      field: 'imsi',
      where,
    });
    const narrow = await gateway.subscriber('narrow', {
      scenarios: ['area-enter', 'sim-change'],
      tags: ['age'],
    });
    const { items } = (await narrow.get('/v1/scenarios')).body;
    expect(items.map(({ id }) => id)).toEqual(['area-enter', 'sim-change']);
    expect(items[0].paramsSchema.required).toEqual(['fences']);
    expect(items[0].matchSchema.properties.data.properties.tags.properties).toEqual({
      age: { type: 'number' },
    });
    expect(JSON.stringify(items)).not.toMatch(/imsi|segment/);
    expect((await admin.get('/v1/scenarios/sim-change')).body).toMatchObject({ field: 'imsi', where });
    expectProblem(await narrow.get('/v1/scenarios/any-event'), 404, 'not-found');
    const subscribe = (scenario) => narrow.post('/v1/subscriptions', { id: 's', scenario });
    const refusalOf = async (id) => JSON.stringify((await subscribe(id)).body).replaceAll(id, 'ID');
    expect(await refusalOf('any-event')).toBe(await refusalOf('no-such'));
    expectInvalid(await subscribe('sim-change'), 'scenario');
    expect((await (await gateway.subscriber('bare', {})).get('/v1/scenarios')).body).toEqual({
      items: [],
      next: null,
    });
  });
});
