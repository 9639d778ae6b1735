import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { Redis } from 'ioredis';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { measureList, measureRefresh } from '../bench/audiences/refresh.ts';
import { eventually } from '../support/eventually.ts';
import { connect, ok, withoutRepeats } from '../support/live.ts';
import { startStack, WEIR_MAIN } from '../support/stack.ts';
import { oneTimeTests } from './one-time.ts';

const HOUR = 3_600_000;
const PEOPLE = Array.from({ length: 100 }, (_, i) => String(13900000000 + i));
const crm = (ageOf) =>
  ['msisdn,age,city', ...PEOPLE.map((who, i) => `${who},${ageOf(i)},${i % 2 ? 'HZ' : 'SH'}`)].join('\n');
const younger = (age) => ({ tags: { age: [{ numeric: ['<', age] }] } });

let stack;
let weir;

beforeAll(async () => {
  stack = await startStack({ matchers: 1, shards: 4 });
  weir = await connect(stack);
  await weir.upload(
    '/v1/tag-sets/crm?key=msisdn',
    crm((i) => i),
  );
});

afterAll(async () => {
  await weir?.close();
  await stack?.stop();
});

async function addFeed(id, more = {}) {
  await weir.kafka.admin.ensureTopic({ name: id, partitions: 1 });
  const source = {
    topics: [id],
    subject: 'who',
    time: 'ts',
    timeFormat: 'epoch-ms',
    latenessSeconds: 0,
    fields: { n: 'number' },
    ...more,
  };
  await ok(weir.admin.put(`/v1/sources/${id}`, source));
  await ok(weir.admin.put(`/v1/scenarios/${id}`, { source: id, kind: 'event' }));
  return source;
}

async function finished(client, call) {
  const { status, body } = await call;
  expect(status, JSON.stringify(body)).toBe(202);
  return eventually(async () => {
    const job = await ok(client.get(`/v1/jobs/${body.job}`));
    expect(['succeeded', 'failed']).toContain(job.status);
    return job;
  });
}

const put = async (client, id, body) =>
  expect(await finished(client, client.put(`/v1/audiences/${id}`, body))).toMatchObject({
    status: 'succeeded',
  });
const shows = (client, id, view) =>
  eventually(async () => expect(await ok(client.get(`/v1/audiences/${id}`))).toMatchObject(view));
const refusal = async (call) => call.then(({ status, body }) => `${status} ${body?.detail}`);

async function membersOf(client, id) {
  const members = [];
  for (let cursor = ''; cursor !== null; ) {
    const page = await eventually(async () => {
      const { status, body } = await client.get(`/v1/audiences/${id}/members?limit=7&cursor=${cursor}`);
      expect(status).toBe(200);
      return body;
    });
    members.push(...page.items);
    cursor = page.next;
  }
  return members;
}

describe('audiences', () => {
  let shop;

  test('a filter is counted and listed, and is private', async () => {
    await addFeed('calls', { countryCode: '86', nationalLength: 11 });
    shop = await weir.subscriber(
      'shop',
      { scenarios: '*', tags: ['age'], subjectIds: 'plain' },
      { audiences: 3 },
    );
    await put(shop, 'young', { filter: younger(30) });
    await put(shop, 'infants', { filter: younger(3).tags });
    await shows(shop, 'young', { kind: 'filter', status: 'ready', size: 30 });
    await shows(shop, 'infants', { status: 'ready', size: null, sizeBelow: 10 });
    expect(await membersOf(shop, 'young')).toEqual(PEOPLE.slice(0, 30));
    const [hidden, unknown] = await Promise.all(
      ['city', 'nope'].map((tag) =>
        refusal(shop.put('/v1/audiences/x', { filter: { tags: { [tag]: ['HZ'] } } })),
      ),
    );
    expect(hidden).toMatch(/^422.*unknown or not granted/);
    expect(hidden.replace('city', 'nope')).toBe(unknown);

    const other = await weir.subscriber('other', { scenarios: '*', tags: '*' });
    const [job] = (await ok(shop.get('/v1/jobs'))).items;
    for (const path of ['/v1/audiences/young', `/v1/jobs/${job.id}`]) {
      for (const call of [other.get, other.delete]) expect((await call(path)).status).toBe(404);
    }
    expect((await ok(other.get('/v1/jobs'))).items).toEqual([]);
    expect(
      await refusal(other.post('/v1/subscriptions', { id: 'x', scenario: 'calls', audience: 'young' })),
    ).toMatch(/^422.*no audience/);
    await put(other, 'all', { filter: younger(999) });
    expect((await other.get('/v1/audiences/all/members')).status).toBe(403);
    expect((await other.put('/v1/audiences/list', '139')).status).toBe(403);
    await ok(weir.admin.delete('/v1/subscribers/other'));
  });

  test('subscriptions include and exclude filters and lists, and follow new tags and lists', async () => {
    const optedOut = [
      ...PEOPLE.slice(0, 20).map((who) => `+86${who}`),
      ...Array.from({ length: 50_000 }, (_, i) => `u${i}`),
    ];
    await put(shop, 'opted-out', optedOut.join('\r\n'));
    await shows(shop, 'opted-out', { kind: 'list', status: 'ready', size: 50_020 });
    expect((await shop.put('/v1/audiences/fourth', { filter: younger(1) })).body.code).toBe('quota-exceeded');
    // Though it is past the quota, it may replace a list by one as long.
    await ok(weir.admin.patch('/v1/subscribers/shop', { quotas: { audienceMembers: 10 } }));
    await put(shop, 'opted-out', optedOut.join('\n'));
    const longer = [...optedOut, 'u-more'].join('\n');
    expect((await finished(shop, shop.put('/v1/audiences/opted-out', longer))).error).toContain(
      'the quota of audienceMembers is 10, and this would take its use from 50020 to 50021',
    );
    await ok(weir.admin.patch('/v1/subscribers/shop', { quotas: { audienceMembers: 'default' } }));
    const matches = await shop.matches(
      await shop.subscribe(
        { id: 'offer', scenario: 'calls', audience: 'young', excludeAudience: 'opted-out' },
        { id: 'listed', scenario: 'calls', audience: 'opted-out', excludeAudience: 'infants' },
      ),
    );
    const round = async (n) => {
      await weir.produce(
        'calls',
        0,
        [...PEOPLE, 'u7', 'stranger'].map((who) => ({ who, ts: Date.UTC(2024, 0) + n * HOUR, n })),
      );
      await weir.untilSettled('calls', n * 102);
    };
    const matched = (id, n) =>
      withoutRepeats(matches)
        .filter(({ data }) => data.subscription === id && data.event.n === n)
        .map(({ subject }) => subject)
        .sort();
    await round(1);
    await eventually(() =>
      expect([matched('offer', 1), matched('listed', 1)]).toEqual([
        PEOPLE.slice(20, 30),
        [...PEOPLE.slice(3, 20), 'u7'],
      ]),
    );

    const { next } = await ok(shop.get('/v1/audiences/young/members?limit=1'));
    await weir.upload(
      '/v1/tag-sets/crm?key=msisdn',
      crm((i) => Math.floor(i / 2)),
    );
    await put(shop, 'opted-out?force=true', ['msisdn', ...PEOPLE.slice(0, 50)].join('\n'));
    expect(await finished(shop, shop.put('/v1/audiences/opted-out', '139\n1.39E+10'))).toMatchObject({
      status: 'failed',
    });
    expect((await finished(shop, shop.put('/v1/audiences/opted-out', PEOPLE[0]))).error).toMatch(
      /from 50 subjects to 1.*force=true/,
    );
    await round(2);
    await eventually(() =>
      expect([matched('offer', 2), matched('listed', 2)]).toEqual([
        PEOPLE.slice(50, 60),
        PEOPLE.slice(6, 50),
      ]),
    );
    await shows(shop, 'young', { status: 'ready', size: 60 });
    expect((await shop.get(`/v1/audiences/young/members?cursor=${next}`)).status).toBe(409);
  });

  test('sizes are cached in Redis, and outlive it', async () => {
    const redis = new Redis(stack.env.WEIR_REDIS_URL);
    const keys = await redis.keys('weir:audience-size:*');
    expect(keys.length).toBeGreaterThan(0);
    await redis.del(keys);
    redis.disconnect();
    expect(await ok(shop.get('/v1/audiences/young'))).toMatchObject({ status: 'ready', size: 60 });
  });

  test('an opt-out list of other people does not replace the one in force, unless it is forced', async () => {
    const path = '/v1/opt-outs/list';
    await weir.upload(path, 'a1\na2\na3');
    await weir.upload(path, 'a1\na2\nb3');
    const others = 'a1\nc2\nc3\nc4';
    expect((await finished(weir.admin, weir.admin.put(path, others))).error).toMatch(
      /2 of the 3 .*force=true/,
    );
    await weir.upload(`${path}?force=true`, others);
    await ok(weir.admin.delete(path));
  });

  test('a scope applies to sizes and members, or withholds them', async () => {
    const scope = (value) => ok(weir.admin.patch('/v1/subscribers/shop', { grants: { scope: value } }));
    await scope({ tags: { city: ['HZ'] } });
    expect([null, 30]).toContain((await ok(shop.get('/v1/audiences/young'))).size);
    await shows(shop, 'young', { status: 'ready', size: 30 });
    await shows(shop, 'opted-out', { status: 'ready', size: 25 });
    expect(await membersOf(shop, 'opted-out')).toEqual(PEOPLE.slice(0, 50).filter((_, i) => i % 2));
    await scope({ event: { n: [1] } });
    expect(await ok(shop.get('/v1/audiences/young'))).toMatchObject({ status: 'uncountable', size: null });
    expect((await shop.get('/v1/audiences/young/members')).status).toBe(409);
    await scope(null);
  });

  test('what is in use stays, and a grant that shrinks pauses its subscriptions', async () => {
    expect(await refusal(shop.delete('/v1/audiences/opted-out'))).toMatch(/^409.*subscription/);
    expect(await refusal(weir.admin.delete('/v1/tag-sets/crm'))).toMatch(/^409.*audience/);
    const grant = (grants) => ok(weir.admin.patch('/v1/subscribers/shop', { grants }));
    await grant({ tags: [] });
    expect(await shop.status('listed')).toMatchObject({
      status: 'paused',
      reason: expect.stringContaining('infants'),
    });
    expect(await ok(shop.get('/v1/audiences/young'))).toMatchObject({ status: 'forbidden', size: null });
    expect((await shop.get('/v1/audiences/young/members')).status).toBe(403);
    await grant({ tags: ['age'], subjectIds: 'pseudonym' });
    expect(await refusal(shop.patch('/v1/subscriptions/offer', { paused: false }))).toMatch(
      /^422.*plain ids/,
    );
    await ok(weir.admin.delete('/v1/subscribers/shop'));
  });
});

describe('live tags', () => {
  const midnightMs = Date.parse('2025-05-10T00:00:00+08:00');
  const spend = { source: 'usage', kind: 'sum', field: 'n', days: 30 };
  const path = `/v1/live-tags/${encodeURIComponent('30 天/spend')}`;

  beforeAll(() =>
    weir.upload(
      '/v1/tag-sets/crm?key=msisdn',
      crm((i) => i),
    ),
  );

  /** Live tags share names and in-use rules with loaded tags. */
  async function expectGuardedWhileInUse(source) {
    const { admin } = weir;
    expect(await refusal(admin.put('/v1/live-tags/age', spend))).toMatch(/^409.*"crm"/);
    expect((await finished(admin, admin.put('/v1/tag-sets/more?key=k', 'k,latest\n1,2'))).error).toContain(
      'is a live tag',
    );
    expect(await refusal(admin.delete(path))).toMatch(/^409.*"bank"/);
    for (const edit of [{ fields: {} }, { timeZone: 'UTC' }, { identifying: ['n'] }]) {
      expect(await refusal(admin.put('/v1/sources/usage', { ...source, ...edit }))).toMatch(/^409.*live tag/);
    }
    const first = await ok(admin.get('/v1/live-tags?limit=1'));
    expect((await ok(admin.get(`/v1/live-tags?cursor=${first.next}`))).items).toMatchObject([
      { name: 'latest' },
    ]);
    expect(await ok(admin.put(path, { ...spend, description: 'Kept' }))).toMatchObject({
      historyUntil: new Date(midnightMs).toISOString(),
    });
    expect((await ok(admin.put(path, { ...spend, days: 7 }))).historyUntil).toBeDefined();
    expect(await refusal(admin.put(path, { ...spend, kind: 'max' }))).toMatch(/^409.*history/);
    expect(
      (await ok(admin.put(`${path}?force=true`, { ...spend, kind: 'max' }))).historyUntil,
    ).toBeUndefined();
    await ok(admin.delete('/v1/subscribers/bank'));
    expect((await admin.delete(path)).status).toBe(204);
  }

  test('a window starts from history and goes on from the stream, for matches of another source', async () => {
    const source = await addFeed('usage', { timeZone: 'Asia/Shanghai' });
    await addFeed('shops');
    let sent = 0;
    const use = async (...events) => {
      await weir.produce(
        'usage',
        0,
        events.map(([ms, n]) => ({ who: PEOPLE[0], ts: midnightMs + ms, n })),
      );
      sent += events.length;
      await weir.untilSettled('usage', sent);
    };
    await use([-3 * HOUR, 2]);
    expect((await weir.admin.put(path, spend)).status).toBe(201);
    await ok(weir.admin.put('/v1/live-tags/latest', { source: 'usage', kind: 'last', field: 'n' }));
    await eventually(async () =>
      expect(await ok(weir.admin.get('/v1/live-tags/latest'))).toMatchObject({ status: 'active' }),
    );
    await use([-1, 4], [0, 8], [HOUR, 16]);

    const history = `msisdn,day,value\n${PEOPLE[0]},2025-05-01,1\n${PEOPLE[0]},2025-05-09,6\n${PEOPLE[0]},2025-05-10,24\n${PEOPLE[1]},2025-05-09,50`;
    const upload = (day) => `${path}/history?key=msisdn&until=${day}T00:00:00+08:00`;
    expect(await refusal(weir.admin.put(upload('2025-05-09'), history))).toMatch(/^422.*gap/);
    const longer = `${history}${PEOPLE.slice(2, 5)
      .map((who) => `\n${who},2025-05-09,1`)
      .join('')}`;
    await weir.upload(upload('2025-05-10'), longer);
    expect((await finished(weir.admin, weir.admin.put(upload('2025-05-10'), history))).error).toContain(
      'from 5 subjects to 2',
    );
    await weir.upload(`${upload('2025-05-10')}&force=true`, history);

    const bank = await weir.subscriber('bank', {
      scenarios: '*',
      tags: ['age', 'latest', '30 天/spend'],
      subjectIds: 'plain',
    });
    await put(bank, 'spenders', { filter: { '30 天/spend': [{ numeric: ['>', 30] }] } });
    await shows(bank, 'spenders', { status: 'uncountable', reason: expect.stringContaining('live tag') });
    const matches = await bank.matches(
      await bank.subscribe({
        id: 'big',
        scenario: 'shops',
        audience: 'spenders',
        tags: ['age', 'latest', '30 天/spend'],
      }),
    );
    await weir.produce(
      'shops',
      0,
      PEOPLE.slice(0, 3).map((who) => ({ who, ts: midnightMs + 2 * HOUR })),
    );
    await eventually(async () => expect((await bank.status('big')).counts.matched).toBe(2));
    await eventually(() =>
      expect(Object.fromEntries(matches.map(({ subject, data }) => [subject, data.tags]))).toEqual({
        [PEOPLE[0]]: { age: 0, latest: 16, '30 天/spend': 31 },
        [PEOPLE[1]]: { age: 1, '30 天/spend': 50 },
      }),
    );
    await expectGuardedWhileInUse(source);
  });

  test('history cannot end before a new source began to read', async () => {
    await addFeed('fresh');
    await ok(weir.admin.put('/v1/live-tags/fresh', { ...spend, source: 'fresh' }));
    const upload = () =>
      weir.admin.put('/v1/live-tags/fresh/history?until=2025-05-10T00:00:00Z', 'subject,day,value');
    await eventually(async () => expect(await refusal(upload())).toMatch(/^422.*gap/));
    await ok(weir.admin.delete('/v1/live-tags/fresh'));
  });
});

oneTimeTests(() => ({ stack, weir }), addFeed);

test('weir apply takes both from a plan, and finds nothing to do the second time', async () => {
  const { account } = await weir.subscriber('planner');
  const plan = join(stack.directory, 'plan.json');
  const liveTags = { '次数/day': { source: 'calls', kind: 'count', days: 1 } };
  const audiences = { busy: { filter: { '次数/day': [5] } } };
  const subscriptions = { calm: { scenario: 'calls', excludeAudience: 'busy' } };
  writeFileSync(plan, JSON.stringify({ liveTags, audiences, subscriptions }));
  const env = { WEIR_CLIENT_ID: account.clientId, WEIR_CLIENT_SECRET: account.clientSecret };
  for (const summary of ['3 created', '3 unchanged']) {
    const { stdout } = await execa(process.execPath, [WEIR_MAIN, 'apply', plan, '--dir', stack.directory], {
      env,
    });
    expect(stdout).toContain(summary);
  }
});

test("the benchmark's small form gets the right sizes", async () => {
  await ok(weir.admin.delete('/v1/tag-sets/crm'));
  await measureRefresh(stack, weir, { subjects: 20_000, audiences: 45, samples: 45, pollMs: 100 });
  await measureList(weir, 4000);
});
