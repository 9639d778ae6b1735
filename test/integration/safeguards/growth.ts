import { expect, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { ok, withoutRepeats } from '../../support/live.ts';
import { admin, db, finished, openFeed, phones, subscribe, weir } from './setup.ts';

test('tags, lists, opt-outs and histories that were cut for fewer shards serve on, and can be changed and erased', async () => {
  const send = await openFeed('growing');
  const people = phones(20_000, 64);
  const [optedOut, listed] = [people.filter((_, i) => i % 8 === 0), people.slice(0, 48)];
  const table = (header, rowOf, ids = people) =>
    [header, ...ids.map((id) => `${id},${rowOf(id)}`)].join('\n');
  const callsBefore = (id) => 100 + people.indexOf(id);
  const succeeds = async (call) => weir.untilSucceeded(await ok(call));

  await weir.upload(
    '/v1/tag-sets/grown?key=id',
    table('id,nick', (id) => `nick-${id}`),
  );
  await weir.upload('/v1/opt-outs/list?force=true', optedOut.join('\n'));
  const calls = { source: 'growing', kind: 'count', days: 30, since: '2001-09-09T00:00:00Z' };
  await ok(admin.put('/v1/live-tags/rings', calls));
  await eventually(async () => expect((await ok(admin.get('/v1/live-tags/rings'))).status).toBe('active'));
  await weir.upload(
    '/v1/live-tags/rings/history?key=id&value=n',
    table('id,day,n', (id) => `2001-09-08,${callsBefore(id)}`),
  );
  const shop = await subscribe('grower', 'growing', { tags: ['nick', 'rings'] });
  await succeeds(shop.put('/v1/audiences/regulars', listed.join('\n')));
  await ok(shop.patch('/v1/subscriptions/s', { audience: 'regulars' }));
  await eventually(async () => expect((await shop.status('s')).status).toBe('active'));

  let members = listed.filter((id) => !optedOut.includes(id));
  let [rounds, delivered] = [0, 0];
  /** Everyone has an event. Returns the tags of those who matched. */
  async function round() {
    const before = new Set(shop.received.map(({ id }) => id));
    await send(people);
    rounds++;
    delivered += members.length;
    await shop.until({ delivered });
    const matches = withoutRepeats(shop.received).filter(({ id }) => !before.has(id));
    return Object.fromEntries(matches.map(({ subject, data }) => [subject, data.tags]));
  }
  const withNicks = (nickOf) =>
    Object.fromEntries(members.map((id) => [id, { nick: nickOf(id), rings: callsBefore(id) + rounds }]));
  const firstNick = (id) => `nick-${id}`;
  expect(await round()).toEqual(withNicks(firstNick));

  const { shards } = await ok(admin.get('/v1/cluster'));
  const loading = await ok(admin.put('/v1/tag-sets/grown?key=id', table('id,nick', firstNick)));
  // Once it has begun, it is cut for the old count whenever it ends. It is the version to roll back to.
  await eventually(async () =>
    expect((await ok(admin.get(`/v1/jobs/${loading.job}`))).status).not.toBe('queued'),
  );
  const resharding = await ok(admin.put('/v1/cluster', { shards: 4 * shards }));
  expect(await round()).toEqual(withNicks(firstNick));
  await Promise.all([resharding, loading].map(weir.untilSucceeded));
  expect(await round()).toEqual(withNicks(firstNick));

  const renamed = people.slice(0, 20);
  const secondNick = (id) => (renamed.includes(id) ? 'new' : firstNick(id));
  await succeeds(admin.patch('/v1/tag-sets/grown?key=id&mode=update', table('id,nick', secondNick, renamed)));
  expect(await round()).toEqual(withNicks(secondNick));
  const [{ directory }] = await db.query("SELECT directory FROM tag_sets WHERE id = 'grown'");
  expect(directory).toMatch(`.${4 * shards}-shards`);
  await succeeds(shop.put('/v1/audiences/renamed', { filter: { nick: ['new'] } }));
  const unhidden = renamed.filter((id) => !optedOut.includes(id));
  await eventually(async () => {
    expect(await ok(shop.get('/v1/audiences/renamed'))).toMatchObject({
      status: 'ready',
      size: unhidden.length,
    });
    expect((await ok(shop.get('/v1/audiences/renamed/members'))).items).toEqual(unhidden);
  });
  const strangers = phones(21_000, 8).join('\n');
  expect((await finished(admin.put('/v1/opt-outs/list', strangers))).error).toContain('8 of the 8');

  await succeeds(admin.post('/v1/tag-sets/grown/rollback'));
  expect(await round()).toEqual(withNicks(firstNick));

  const gone = members.at(-1);
  members = members.slice(0, -1);
  await succeeds(admin.post('/v1/erasures', { subjects: [gone] }));
  expect(await round()).toEqual(withNicks(firstNick));
  expect((await admin.post('/v1/tag-sets/grown/rollback')).status).toBe(409);
  const blank = await subscribe('late-grower', 'growing', { tags: ['nick', 'rings'] });
  await send([gone]);
  // Its one event since the erasure, and this one.
  await eventually(() => expect(blank.received.at(-1)).toMatchObject({ subject: gone }));
  expect(blank.received.at(-1).data.tags).toEqual({ rings: 2 });
});
