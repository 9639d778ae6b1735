import { beforeAll, describe, expect, test } from 'vitest';
import { selectDue } from '../../../gateway/subscriptions/stops/queue.ts';
import { lastChangeNumber } from '../../../shared/database/change-config.ts';
import { inTransaction } from '../../../shared/database/database.ts';
import { COUNT_GROUP_SIZE, encodeStatusRecord } from '../../../shared/status/status-record.ts';
import { TOPICS } from '../../../shared/topics.ts';
import { eventually } from '../../support/eventually.ts';
import type { TestGateway } from '../../support/gateway.ts';
import { admin, appender, db, expectInvalid, expectProblem, gateway, kafka, published } from './setup.ts';

describe('subscriptions', () => {
  let shop: TestGateway['admin'];
  beforeAll(async () => {
    shop = await gateway.subscriber('mall');
  });
  const subscribe = (id, more) => shop.post('/v1/subscriptions', { id, scenario: 'any-event', ...more });
  const read = async (id) => (await shop.get(`/v1/subscriptions/${id}`)).body;
  const patch = (id, body) => shop.patch(`/v1/subscriptions/${id}`, body);
  const untilItShows = (id, expected) =>
    eventually(async () => expect(await read(id)).toMatchObject(expected));
  const report = (...records) => appender.append(TOPICS.status, 0, records.map(encodeStatusRecord));

  async function reportShard(shard, { configNumber, clockMs = null, stalled = false } = {}) {
    const [{ serial }] = await db.query("SELECT serial FROM sources WHERE id = 'signalling'");
    const sources = [{ serial, clockMs, stalled, events: 5, late: 1, stale: 0, unplaced: 2 }];
    configNumber ??= await lastChangeNumber(db);
    await report({ type: 'shard', shard, configNumber, checkpointedConfigNumber: 0, sources });
  }

  test('creating can be repeated, and ids are private', async () => {
    expect((await subscribe('once')).status).toBe(201);
    expect((await subscribe('once', { tags: [] })).status).toBe(200);
    expectProblem(await subscribe('once', { cooldownSeconds: 1 }), 409, 'conflict', 'id');
    expectInvalid(await subscribe(undefined), 'id');
    const nosy = await gateway.subscriber('nosy');
    for (const path of ['subscriptions/once', 'channels/any-event']) {
      for (const method of ['get', 'delete'])
        expectProblem(await nosy[method](`/v1/${path}`), 404, 'not-found');
    }
    expectProblem(await nosy.patch('/v1/subscriptions/once', { paused: true }), 404, 'not-found');
  });

  test('an edit keeps the activation, and resuming draws a new one', async () => {
    await subscribe('edited', { filter: { event: { rat: ['4G'] } }, cooldownSeconds: 5 });
    const first = await published('subscription', 'mall/edited');
    const edit = { filter: { tags: { age: [30] } }, cooldownSeconds: null, channel: 'moved' };
    expect((await patch('edited', edit)).body).toMatchObject({
      filter: { event: { rat: ['4G'] }, tags: { age: [30] } },
      cooldownSeconds: 0,
    });
    const moved = { serial: first.serial, activation: first.activation, topic: 'weir.out.mall.moved' };
    expect(await kafka.admin.listTopics()).toContain(moved.topic);
    expect(await published('subscription', 'mall/edited')).toMatchObject(moved);
    expectInvalid(await patch('edited', { scenario: 'area-enter' }), 'scenario');
    expectInvalid(await patch('edited', { colour: null }), 'colour');
    expectInvalid(await patch('edited', { paused: true, status: 'active' }), 'status');
    expectInvalid(await patch('edited', { filter: { event: { imsi: ['1'] } } }), 'filter.event.imsi');

    expect((await patch('edited', { status: 'paused' })).body.status).toBe('paused');
    expect((await patch('edited', { cooldownSeconds: 9 })).body.status).toBe('paused');
    expect((await published('subscription', 'mall/edited')).activation).toBeNull();
    expect((await patch('edited', { paused: false })).body.status).toBe('pending');
    expect((await published('subscription', 'mall/edited')).activation).toBeGreaterThan(first.activation);
  });

  test('it is active once every shard has it, and stays so when one falls back', async () => {
    await subscribe('rising');
    await reportShard(0);
    await reportShard(1, { configNumber: 1 });
    await eventually(async () =>
      expect((await admin.get('/v1/sources/signalling')).body.counts.events).toBe(10),
    );
    expect((await read('rising')).status).toBe('pending');
    await reportShard(1);
    await untilItShows('rising', { status: 'active', stalled: false });
    for (const shard of [0, 1]) await reportShard(shard, { configNumber: 1, stalled: true });
    await untilItShows('rising', { status: 'active', stalled: true });
  });

  test('an edit is answered once the shards have it', async () => {
    await subscribe('awaited');
    await patch('awaited', { paused: true });
    const before = await lastChangeNumber(db);
    const resumed = patch('awaited', { paused: false });
    await eventually(async () => expect(await lastChangeNumber(db)).toBe(before + 1));
    await Promise.all([reportShard(0), reportShard(1)]);
    expect((await resumed).body.status).toBe('active');
  });

  test('counts are summed over shards, and with no archive a stop that has ended is a gap', async () => {
    await subscribe('holding');
    const { serial } = await published('subscription', 'mall/holding');
    const group = Math.floor(serial / COUNT_GROUP_SIZE);
    const counts = (shard, ...row) => ({ type: 'counts', shard, group, rows: [[serial, ...row, 0]] });
    await report(counts(0, 20, 2, 4), counts(1, 10, 1, 5));
    await untilItShows('holding', {
      status: 'pending',
      counts: { matched: 30, delivered: 18, suppressed: 3, held: 9 },
    });

    const at = (timeMs) => new Date(timeMs).toISOString();
    const stop = { number: 1, cause: 'held', sourceSerial: 1 };
    const stops = (shard, fromMs, toMs) => ({
      type: 'stops',
      shard,
      group,
      rows: [[serial, [{ ...stop, fromMs, toMs }]]],
    });
    await report(stops(0, 2000, null), stops(1, 1000, null));
    await untilItShows('holding', { stopped: { cause: 'held', since: at(1000) }, backfill: { progress: 0 } });
    await report(stops(1, 1000, 5000));
    await untilItShows('holding', {
      stopped: { since: at(2000) },
      backfill: { from: at(2000), progress: 0.5 },
      gaps: [{ from: at(1000), to: at(5000), cause: 'no-archive' }],
    });
    await report(stops(0, 2000, 6000));
    await untilItShows('holding', { gaps: [{ from: at(1000), to: at(6000) }] });
    expect(await read('holding')).not.toHaveProperty('backfill');
  });

  test("it ends when every shard's clock reaches endsAt, and a later endsAt brings it back", async () => {
    const endsAt = '2012-01-01T00:00:00.000Z';
    const endsAtMs = Date.parse(endsAt);
    await subscribe('old', { endsAt });
    await reportShard(0, { clockMs: endsAtMs, stalled: true });
    await reportShard(1, { clockMs: endsAtMs - 1, stalled: true });
    await untilItShows('old', { status: 'active', stalled: true });
    await reportShard(1, { clockMs: endsAtMs });
    await eventually(async () => expect((await published('subscription', 'mall/old')).activation).toBeNull());
    expect((await read('old')).status).toBe('ended');
    expect((await admin.get('/v1/sources/signalling')).body.clock).toBe(endsAt);
    expectProblem(await patch('old', { paused: false }), 409, 'conflict');
    expect((await patch('old', { endsAt: '2013-01-01T00:00:00Z' })).body.status).toBe('pending');
  });

  test('a paused one ends too, but not while it is owed a backfill, for which it can still be resumed', async () => {
    const endsAt = '2012-06-01T00:00:00.000Z';
    const lapsed = "FROM subscriptions WHERE subscriber = 'mall' AND id LIKE 'lapsed-%'";
    const states = async () =>
      (await db.query(`SELECT state ${lapsed} ORDER BY id`)).map(({ state }) => state);
    for (const id of ['lapsed-idle', 'lapsed-owed', 'lapsed-stopped']) await subscribe(id, { endsAt });
    await Promise.all(['idle', 'owed', 'stopped'].map((id) => patch(`lapsed-${id}`, { paused: true })));
    const [, owed, stopped] = (await db.query(`SELECT serial ${lapsed} ORDER BY id`)).map(
      ({ serial }) => serial,
    );
    await db.query(
      "INSERT INTO backfills (subscription, shard_count, shard, source_serial, stretches) VALUES ($1, 2, 0, 1, '[[1, 2]]')",
      [owed],
    );
    const group = Math.floor(stopped / COUNT_GROUP_SIZE);
    const stop = { number: 1, cause: 'held', sourceSerial: 1, fromMs: 1000, toMs: null };
    await report({ type: 'stops', shard: 0, group, rows: [[stopped, [stop]]] });
    for (const shard of [0, 1]) await reportShard(shard, { clockMs: Date.parse(endsAt) });
    await eventually(async () => expect(await states()).toEqual(['ended', 'paused', 'paused']));
    expect(await published('subscription', 'mall/lapsed-idle')).toMatchObject({ hasEnded: true });

    expect((await patch('lapsed-stopped', { paused: false })).body).toHaveProperty('backfill');
    await db.query('DELETE FROM backfills WHERE subscription = $1', [owed]);
    await eventually(async () => expect(await states()).toEqual(['ended', 'ended', 'ended']));
    await report({ type: 'stops', shard: 0, group, rows: [] });
  });

  test('the backfills that have been due the longest are the first in a turn', async () => {
    for (const id of ['due-last', 'due-first']) await subscribe(id);
    // The gateway never sees these rows.
    await inTransaction(db, async (tx) => {
      await tx.query(
        `INSERT INTO backfills (subscription, shard_count, shard, source_serial, stretches, due_at)
         SELECT serial, 2, 0, 1, '[[1, 2]]', now() - make_interval(secs => serial) FROM subscriptions WHERE id LIKE 'due-%'`,
      );
      expect((await selectDue(tx, 'mall')).map(({ id }) => id)).toEqual(['due-first', 'due-last']);
      await tx.query('DELETE FROM backfills');
    });
  });

  test('on a stalled source it shows as ended by the wall clock, but stays in force', async () => {
    await subscribe('soon', { endsAt: new Date(Date.now() + 1500).toISOString() });
    for (const shard of [0, 1]) await reportShard(shard, { clockMs: 0, stalled: true });
    await untilItShows('soon', { status: 'ended' });
    expect((await published('subscription', 'mall/soon')).activation).not.toBeNull();
  });

  test('alarms are listed', async () => {
    const alarm = (id) => ({ type: 'alarm', id, code: 'shard-log-lost', message: 'lost', raisedAtMs: 0 });
    await report(alarm('b/1'), alarm('a 2'), alarm('b/1'));
    await eventually(async () => expect((await admin.get('/v1/alarms')).body.items).toHaveLength(2));
    const { next } = (await admin.get('/v1/alarms?limit=1')).body;
    expect((await admin.get(`/v1/alarms?cursor=${next}`)).body).toEqual({
      items: [{ id: 'b/1', code: 'shard-log-lost', message: 'lost', raisedAt: '1970-01-01T00:00:00.000Z' }],
      next: null,
    });
  });
});
