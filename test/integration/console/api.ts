import { describe, expect, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { ok } from '../../support/live.ts';
import { demo, url, weir } from './setup.ts';

describe('the API behind it', () => {
  test('a running sum outlives an edit of where, and starts afresh once a new subject field is forced', async () => {
    await weir.kafka.admin.ensureTopic({ name: 'meter', partitions: 1 });
    const source = {
      topics: ['meter'],
      subject: 'who',
      time: 'ts',
      fields: { mb: 'number' },
      latenessSeconds: 0,
    };
    const monthly = { source: 'meter', kind: 'total', field: 'mb', period: 'month' };
    await ok(weir.admin.put('/v1/sources/meter', source));
    await ok(weir.admin.put('/v1/scenarios/meter', monthly));
    const biller = await weir.subscriber('biller');
    const matches = await biller.matches(
      await biller.subscribe({ id: 'cap', scenario: 'meter', params: { value: 100 } }),
    );
    let count = 0;
    const use = async (mb) => {
      await weir.produce('meter', 0, [{ who: 'ann', alias: 'ann', ts: `2025-03-0${++count}T12:00:00Z`, mb }]);
      await weir.untilSettled('meter', count);
    };
    await use(90);
    await ok(
      weir.admin.put('/v1/scenarios/meter', {
        ...monthly,
        where: { event: { mb: [{ numeric: ['>', 0] }] } },
      }),
    );
    await use(20);
    await ok(weir.admin.put('/v1/sources/meter?force=true', { ...source, subject: 'alias' }));
    await biller.subscribe({ id: 'after', scenario: 'meter', channel: 'other', params: { value: 1 } });
    await use(105);
    await eventually(() => expect(matches.map(({ data }) => data.total)).toEqual([110, 105]));
  });

  test('a stream of matches resumes where it stopped, and ends when its subscriber is suspended', async () => {
    const viewer = await weir.subscriber('viewer');
    await viewer.subscribe({ id: 'calls', scenario: 'voice-call', format: 'avro' });
    const open = (headers) =>
      fetch(`${url}/v1/subscriptions/calls/matches?recent=1000`, {
        headers: { authorization: `Bearer ${viewer.token}`, ...headers },
      });
    const firstEvents = async ({ body }, count) => {
      let text = '';
      for await (const chunk of body.pipeThrough(new TextDecoderStream())) {
        text += chunk;
        const events = [...text.matchAll(/^id: (.*)\ndata: (.*)\n\n/gm)];
        if (events.length >= count) return events.map(([, id, data]) => ({ id, match: JSON.parse(data) }));
      }
      return [];
    };
    const before = await firstEvents(await open(), 3);
    const after = await firstEvents(await open({ 'last-event-id': before.at(-1).id }), 3);
    const ids = [...before, ...after].map(({ match }) => match.id);
    expect(new Set(ids).size).toBe(ids.length);
    expect(after[0].match.type).toBe('weir.voice-call');
    const stream = await open();
    await ok(weir.admin.patch('/v1/subscribers/viewer', { suspended: true }));
    expect(await firstEvents(stream, Infinity)).toEqual([]);
  });

  test('a subscriber sees the cells of its area only, and no small count of people', async () => {
    const area = { circle: { lon: -30, lat: 30, radiusMeters: 600 } };
    const local = await weir.subscriber('local', {
      scenarios: ['area-dwell'],
      area,
      scope: { tags: { age: [-1] } },
    });
    const [own, all] = [await ok(local.get('/v1/map/cells')), await ok(demo.get('/v1/map/cells'))];
    expect(own).toEqual({ ...(await ok(local.post('/v1/fence-tests', area))), warnings: undefined });
    expect(own.count).toBeGreaterThan(0);
    expect(own.count).toBeLessThan(all.count);
    expect(
      (await local.post('/v1/fence-tests', { circle: { ...area.circle, radiusMeters: 700 } })).status,
    ).toBe(422);
    await ok(local.put('/v1/fences/all', area));
    expect((await ok(local.get('/v1/fences/all/occupancy'))).subjects).toBeNull();
  });

  test('the policy admits the tile server and nothing else, and the cell table rolls back', async () => {
    expect((await weir.admin.put('/v1/map', { tiles: { url: 'http://a;script-src/{z}' } })).status).toBe(422);
    await ok(weir.admin.put('/v1/map', { tiles: { url: 'http://127.0.0.1:1/{z}/{x}/{y}.png' } }));
    expect((await fetch(`${url}/console/`)).headers.get('content-security-policy')).toMatch(
      /script-src 'self';.*connect-src 'self' http:\/\/127.0.0.1:1;/,
    );
    const cellCount = async () => (await ok(weir.admin.get('/v1/map/cells'))).count;
    const before = await cellCount();
    await weir.upload('/v1/cells?force=true', 'cell,lon,lat\nonly,1,1');
    expect(await cellCount()).toBe(1);
    await ok(weir.admin.post('/v1/cells/rollback'));
    expect(await cellCount()).toBe(before);
  });
});
