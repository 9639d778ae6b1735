/** Daily quotas, people's rights, the audit log and the limits, on the real stack with a cap on memory. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { sweepStorage } from '../../gateway/jobs/sweep-storage.ts';
import { openDatabase } from '../../shared/database/database.ts';
import { openStore } from '../../shared/storage/store.ts';
import { toSubjectKey } from '../../shared/subject.ts';
import { login } from '../support/api.ts';
import { eventually } from '../support/eventually.ts';
import { connect, ok, withoutRepeats } from '../support/live.ts';
import { startStack } from '../support/stack.ts';

const PLAIN = { scenarios: '*', tags: '*', subjectIds: 'plain' };
const phone = (number) => String(13_900_000_000 + number);
const phones = (from, count) => Array.from({ length: count }, (_, index) => phone(from + index));
const secrets = [];
let stack, weir, admin, db, pids;

beforeAll(async () => {
  const env = {
    WEIR_CHECKPOINT_INTERVAL_MS: '300',
    WEIR_SESSION_TIMEOUT_MS: '3000',
    WEIR_ARCHIVE_INTERVAL_MS: '1000',
    WEIR_LOG_LEVEL: 'debug',
    NODE_OPTIONS: '--max-old-space-size=512',
  };
  stack = await startStack({ matchers: 2, shards: 4, env });
  weir = await connect(stack);
  admin = weir.admin;
  db = openDatabase(stack.env.WEIR_POSTGRES_URL);
  await weir.upload('/v1/cells', 'cell,lon,lat\nin,120,30\nout,121,30');
});

afterAll(async () => {
  await Promise.all([weir?.close(), db?.close()]);
  await stack?.stop();
});

/** A source of its own, with the scenarios ID (every event), ID-enter and ID-change. */
async function openFeed(id) {
  await weir.kafka.admin.ensureTopic({ name: id, partitions: 1 });
  const source = {
    topics: [id],
    subject: 'id',
    time: 'ts',
    timeFormat: 'epoch-ms',
    cell: 'cell',
    fields: { n: 'number' },
    startFrom: 'earliest',
  };
  await ok(
    admin.put(`/v1/sources/${id}`, { ...source, latenessSeconds: 0, countryCode: '86', nationalLength: 11 }),
  );
  await ok(admin.put(`/v1/scenarios/${id}`, { source: id, kind: 'event' }));
  await ok(admin.put(`/v1/scenarios/${id}-enter`, { source: id, kind: 'enter' }));
  let count = 0;
  /** The clock waits for a quiet feed, so a stranger's later event moves it on. */
  return async (subjects) => {
    const events = subjects.map((subject) => ({
      id: subject,
      ts: 1e12 + 1000 * ++count,
      cell: 'in',
      n: count,
    }));
    await weir.produce(id, 0, [...events, { id: 'clock', ts: 1e12 + 1000 * ++count, cell: 'out', n: -1 }]);
  };
}

const REAL = { event: { n: [{ numeric: ['>', 0] }] } };

async function subscribe(id, scenario, { grants = PLAIN, quotas = {}, ...body } = {}) {
  const subscriber = await weir.subscriber(id, grants, quotas);
  secrets.push(subscriber.account.clientSecret, subscriber.account.kafkaPassword);
  if (body.params) await ok(subscriber.put('/v1/fences/here', { cells: ['in'] }));
  const received = await subscriber.matches(
    await subscriber.subscribe({ id: 's', scenario, filter: REAL, ...body }),
  );
  return {
    ...subscriber,
    received,
    subjects: () =>
      withoutRepeats(received)
        .map(({ subject }) => subject)
        .sort(),
    /** Its counts, which add up, and as many distinct matches on its topic as they call delivered. */
    until: (counts) =>
      eventually(async () => {
        const expected = { delivered: 0, suppressed: 0, expired: 0, held: 0, ...counts };
        const matched = Object.values(expected).reduce((sum, count) => sum + count);
        expect((await subscriber.status('s')).counts).toEqual({ matched, ...expected });
        expect(withoutRepeats(received)).toHaveLength(expected.delivered);
      }, 40_000),
  };
}

const setQuotas = (id, quotas) => ok(admin.patch(`/v1/subscribers/${id}`, { quotas }));

async function finished(call) {
  const { job } = await ok(call);
  return eventually(async () => {
    const body = await ok(admin.get(`/v1/jobs/${job}`));
    expect(['succeeded', 'failed']).toContain(body.status);
    return body;
  });
}

describe('quotas', () => {
  test('defaults hold where they are not overridden, and both sides see usage against each', async () => {
    const [plain, special] = [
      await weir.subscriber('usual'),
      await weir.subscriber('special', PLAIN, { fences: null }),
    ];
    await ok(admin.put('/v1/quota-defaults', { fences: 1, timeZone: 'Asia/Shanghai' }));
    const putFences = (api) =>
      Promise.all(
        ['a', 'b', 'c'].map(async (id) => (await api.put(`/v1/fences/${id}`, { cells: ['in'] })).status),
      );
    expect((await putFences(plain)).sort()).toEqual([201, 403, 403]);
    expect(await putFences(special)).toEqual([201, 201, 201]);
    const usage = await ok(plain.get('/v1/usage'));
    expect(usage).toMatchObject({
      fences: { used: 1, limit: 1 },
      requestsPerMinute: { used: 4, limit: null },
    });
    expect(usage.matchesPerDay.resetsAt).toMatch(/T16:00:00.000Z$/);
    expect(await ok(admin.get('/v1/subscribers/usual/usage'))).toEqual(usage);

    await setQuotas('usual', { fences: null });
    await setQuotas('special', { fences: 'default' });
    const limits = [plain, special].map(async (api) => (await ok(api.get('/v1/usage'))).fences.limit);
    expect(await Promise.all(limits)).toEqual([null, 1]);
    await ok(admin.put('/v1/quota-defaults', {}));
  });

  test('matches past the daily one are held, across a crash, and go out in order when it is raised or the day turns', async () => {
    const send = await openFeed('busy');
    // These two zones are never on the same day.
    const shop = await subscribe('capped', 'busy', {
      quotas: { matchesPerDay: 25, timeZone: 'Pacific/Pago_Pago' },
    });
    const other = await subscribe('uncapped', 'busy');
    await send(Array.from({ length: 10 }, () => phones(0, 10)).flat());
    await shop.until({ delivered: 25, held: 75 });
    await other.until({ delivered: 100 });
    await eventually(async () =>
      expect((await ok(shop.get('/v1/usage'))).matchesPerDay).toMatchObject({ used: 25, limit: 25 }),
    );
    await setQuotas('capped', { matchesPerDay: 40 });
    await shop.until({ delivered: 40, held: 60 });
    await setQuotas('capped', { timeZone: 'Pacific/Kiritimati' });
    await shop.until({ delivered: 80, held: 20 });

    for (const pid of stack.info().pids.matcher) process.kill(pid, 'SIGKILL');
    await setQuotas('capped', { matchesPerDay: null });
    await shop.until({ delivered: 100 });
    for (const subject of phones(0, 10)) {
      const numbers = withoutRepeats(shop.received).flatMap((match) =>
        match.subject === subject ? match.data.event.n : [],
      );
      expect(numbers).toEqual(numbers.toSorted((a, b) => a - b));
    }
    pids = await eventually(() => {
      expect(stack.info().pids.matcher).toHaveLength(2);
      return stack.info().pids;
    });
  });

  test('a held match expires after its lifetime, and is never delivered', async () => {
    const send = await openFeed('offers');
    const shop = await subscribe('stale', 'offers', { quotas: { matchesPerDay: 0 }, maxHoldSeconds: 1 });
    await send(phones(0, 20));
    await shop.until({ expired: 20 });
    await setQuotas('stale', { matchesPerDay: null });
    await send([phone(99)]);
    await shop.until({ expired: 20, delivered: 1 });
  });

  test('a narrower area applies to held matches', async () => {
    const send = await openFeed('area');
    const shop = await subscribe('fenced', 'area-enter', {
      quotas: { matchesPerDay: 0 },
      params: { fences: ['here'] },
    });
    await send(phones(0, 5));
    await shop.until({ held: 5 });
    await ok(
      admin.patch('/v1/subscribers/fenced', {
        grants: { area: { cells: ['in', 'out'] } },
        quotas: { matchesPerDay: 2 },
      }),
    );
    await shop.until({ delivered: 2, held: 3 });
    await ok(
      admin.patch('/v1/subscribers/fenced', {
        grants: { area: { cells: ['out'] } },
        quotas: { matchesPerDay: null },
      }),
    );
    await shop.until({ delivered: 2, suppressed: 3 });
  });
});

describe("people's rights", () => {
  test('those who opt out are in no match and no list of members, but for emergency services', async () => {
    const send = await openFeed('street');
    const [named, listed, neither] = phones(100, 3);
    const shop = await subscribe('advertiser', 'street', { quotas: { matchesPerDay: 0 } });
    const rescue = await subscribe('rescue', 'street', {
      grants: { ...PLAIN, optOutExempt: true },
      quotas: { matchesPerDay: 0 },
    });
    await send([named, listed, neither]);
    await shop.until({ held: 3 });

    await ok(admin.post('/v1/opt-outs', { subjects: [`+86${named}`] }));
    expect(
      await finished(
        admin.put('/v1/opt-outs/list', `\ufeffmsisdn\r\n86${listed}\r\n${phones(200, 9).join('\r\n')}`),
      ),
    ).toMatchObject({ status: 'succeeded' });
    await shop.until({ suppressed: 2, held: 1 });
    for (const id of ['advertiser', 'rescue']) await setQuotas(id, { matchesPerDay: null });
    await send([named, listed, neither]);
    await shop.until({ suppressed: 2, delivered: 2 });
    await rescue.until({ delivered: 6 });
    expect(shop.subjects()).toEqual([neither, neither]);

    await finished(shop.put('/v1/audiences/all', [named, listed, neither].join('\n')));
    expect((await ok(shop.get('/v1/audiences/all/members'))).items).toEqual([neither]);
    expect(await ok(admin.post('/v1/opt-outs/checks', { subject: listed }))).toEqual({
      named: false,
      listed: true,
    });
    expect((await finished(admin.put('/v1/opt-outs/list', neither))).error).toContain('would shrink from 10');
    await ok(admin.post('/v1/opt-outs/removals', { subjects: [named] }));
    await send([named, listed]);
    await shop.until({ suppressed: 2, delivered: 3 });
  });

  test('erasing removes state, held matches, tags in every version, and a place in lists and histories', async () => {
    const send = await openFeed('past');
    const [gone, kept] = phones(300, 2);
    for (const age of [20, 30])
      await weir.upload('/v1/tag-sets/crm?key=id', `id,age\n${gone},${age}\n${kept},${age}`);
    await ok(
      admin.put('/v1/live-tags/calls', {
        source: 'past',
        kind: 'count',
        days: 30,
        since: '2001-09-09T00:00:00Z',
      }),
    );
    await eventually(async () => expect((await ok(admin.get('/v1/live-tags/calls'))).status).toBe('active'));
    await weir.upload(
      '/v1/live-tags/calls/history?key=id&time=day&value=n',
      `id,day,n\n${gone},2001-09-08,50\n${kept},2001-09-08,50`,
    );
    const visits = await subscribe('visits', 'past-enter', { params: { fences: ['here'] } });
    const shop = await subscribe('holder', 'past', { tags: ['age', 'calls'], quotas: { matchesPerDay: 0 } });
    await finished(shop.put('/v1/audiences/mine', `${gone}\n${kept}`));
    await send([gone, kept]);
    await shop.until({ held: 2 });

    expect(
      await finished(admin.post('/v1/erasures', { subjects: [gone], reason: 'ticket 7' })),
    ).toMatchObject({ status: 'succeeded' });
    await shop.until({ suppressed: 1, held: 1 });
    expect((await ok(shop.get('/v1/audiences/mine/members'))).items).toEqual([kept]);
    expect((await admin.post('/v1/tag-sets/crm/rollback')).status).toBe(409);

    const storage = stack.env.WEIR_STORAGE;
    const traces = [Buffer.from(gone), Buffer.from(Float64Array.of(toSubjectKey(gone)).buffer)];
    const filesNamingIt = () =>
      readdirSync(storage, { recursive: true, withFileTypes: true })
        .filter(
          (entry) =>
            entry.isFile() &&
            traces.some((trace) => readFileSync(join(entry.parentPath, entry.name)).includes(trace)),
        )
        .map((entry) => join(entry.parentPath, entry.name));
    expect(filesNamingIt()).not.toEqual([]);
    await db.query("UPDATE stored_versions SET retired_at = retired_at - interval '1 hour'");
    await db.query(
      "UPDATE archive_files SET changed_at = changed_at - interval '1 hour' WHERE state = 'retired'",
    );
    await eventually(async () =>
      expect(await db.query("SELECT FROM archive_files WHERE state = 'retired'")).toEqual([]),
    );
    await sweepStorage(db, openStore(storage), Number.MAX_SAFE_INTEGER);
    expect(filesNamingIt()).toEqual([]);

    await setQuotas('holder', { matchesPerDay: null });
    await send([gone, kept]);
    await shop.until({ suppressed: 1, delivered: 3 });
    const newest = (subject) => shop.received.findLast((match) => match.subject === subject).data.tags;
    expect([newest(gone), newest(kept)]).toEqual([{ calls: 1 }, { age: 30, calls: 52 }]);
    await visits.until({ delivered: 3 });
    expect(visits.subjects()).toEqual([gone, gone, kept]);
  });

  test('an admin resolves a pseudonym, and that is on record under the subject', async () => {
    const send = await openFeed('hidden');
    const shop = await subscribe('blind', 'hidden', { grants: { scenarios: '*' } });
    await send([phone(400)]);
    await shop.until({ delivered: 1 });
    const [pseudonym] = shop.subjects();
    const resolve = (subscriber) =>
      admin.post('/v1/pseudonym-resolutions', { subscriber, pseudonym, reason: 'complaint' });
    expect(await ok(resolve('blind'))).toEqual({ subject: phone(400) });
    expect((await resolve('holder')).status).toBe(404);
    const search = async () =>
      (await ok(admin.post('/v1/audit/subject-searches', { subject: `+86${phone(400)}` }))).items;
    expect(await search()).toMatchObject([
      {
        actor: 'admin',
        action: 'look-up',
        key: '/v1/pseudonym-resolutions',
        subscriber: 'blind',
        after: { reason: 'complaint' },
      },
    ]);
    expect((await search()).map(({ key }) => key)).toEqual([
      '/v1/audit/subject-searches',
      '/v1/pseudonym-resolutions',
    ]);
  });
});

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
      ...(await db.query('SELECT secret FROM subscribers')).map(({ secret }) => secret),
    );

    const csv = await ok(admin.get('/v1/audit/export'));
    expect(csv).toContain(`"live-tag","'=1+1,""x"""`);
    const lines = await ok(admin.get('/v1/audit/export?format=jsonl'));
    expect(lines.trim().split('\n')).toHaveLength((await db.query('SELECT FROM audit')).length);
    expect(secrets.filter((secret) => lines.includes(secret))).toEqual([]);
    expect(lines).not.toMatch(/139000000\d{2}|13900000[1-4]\d{2}/);
  });
});

test('input past each limit is refused quickly, and no process runs out of memory', async () => {
  const shop = await weir.subscriber('greedy');
  const nested = (depth) => (depth === 0 ? ['x'] : { a: nested(depth - 1) });
  const ring = Array.from({ length: 500_002 }, (_, index) => [index % 100, index % 80]);
  const subscription = (more) => shop.post('/v1/subscriptions', { id: 's', scenario: 'hidden', ...more });
  const refusals = [
    [() => subscription({ description: 'x'.repeat(2 ** 20) }), 413, 'over the limit'],
    [
      () => shop.put('/v1/fences/f', { geometry: { type: 'Polygon', coordinates: [ring] } }),
      422,
      '500000 vertices',
    ],
    [() => subscription({ filter: nested(90) }), 422, 'at most'],
    [
      () => subscription({ filter: { event: { n: Array.from({ length: 140_000 }, (_, index) => index) } } }),
      422,
      'at most',
    ],
    [
      () =>
        shop.post('/v1/filter-tests', '['.repeat(500_000) + ']'.repeat(500_000), {
          'content-type': 'application/json',
        }),
      422,
      'nested over',
    ],
    [
      () =>
        shop.put('/v1/fences/f', `{"cells":[${'[],'.repeat(11e6)}[]]}`, {
          'content-type': 'application/json',
        }),
      422,
      'values',
    ],
    [() => subscription({ tags: Array.from({ length: 1001 }, (_, index) => `t${index}`) }), 422, '1000'],
    [() => admin.post('/v1/opt-outs', { subjects: phones(1000, 1001) }), 422, '1000'],
  ];
  for (const [call, status, cause] of refusals)
    expect((await call()).body).toMatchObject({ status, detail: expect.stringContaining(cause) });

  const blankLines = gzipSync(Buffer.alloc(2 ** 24, '\n'));
  const bomb = Buffer.concat([gzipSync('id\n1\n'), ...Array(64).fill(blankLines)]);
  expect((await finished(shop.put('/v1/audiences/bomb', bomb))).error).toContain('unpacks to over 500 times');
  expect((await finished(shop.put('/v1/audiences/long', 'x'.repeat(2 ** 22)))).error).toContain('1048576');
  expect(stack.info().pids).toEqual(pids);
});

test('no log holds a secret or a subject', async () => {
  await weir.produce('hidden', 0, [`{"id":"${phone(500)}","ts":"never"}`]);
  await eventually(async () =>
    expect((await ok(admin.get('/v1/sources/hidden/dead-letters'))).items).toHaveLength(1),
  );
  expect(
    (await finished(admin.put('/v1/tag-sets/bad?key=id', `id,a\n${phone(501)},1\n${phone(501)},2`))).status,
  ).toBe('failed');
  const {
    WEIR_KAFKA_PASSWORD,
    WEIR_TOKEN_SECRET,
    WEIR_ADMIN_CLIENT_SECRET,
    WEIR_POSTGRES_URL,
    WEIR_REDIS_URL,
  } = stack.env;
  secrets.push(
    WEIR_KAFKA_PASSWORD,
    WEIR_TOKEN_SECRET,
    WEIR_ADMIN_CLIENT_SECRET,
    ...[WEIR_POSTGRES_URL, WEIR_REDIS_URL].map((url) => new URL(url).password),
  );
  const folder = join(stack.directory, 'logs');
  const logs = readdirSync(folder)
    .map((name) => readFileSync(join(folder, name), 'utf8'))
    .join('\n');
  expect(logs).toContain('refused a table');
  expect(secrets.filter((secret) => logs.includes(secret))).toEqual([]);
  expect(logs).not.toMatch(/\b13900000\d{3}\b/);
});
