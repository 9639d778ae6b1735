import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, renameSync, rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { POSTGRES } from '../../../infra/stack/programs.ts';
import { beside, provide } from '../../../infra/stack/provide.ts';
import { openDatabase } from '../../../shared/database/database.ts';
import { BUILT_IN_QUOTAS } from '../../../shared/model/quotas.ts';
import { login, stranger } from '../../support/api.ts';
import { runWeir } from '../../support/catalogue-cases.ts';
import { eventually } from '../../support/eventually.ts';
import { connect, ok, withoutRepeats } from '../../support/live.ts';
import { directory, roles, superuser } from './setup.ts';

describe('a backup', () => {
  const T0 = Date.parse('2026-05-01T10:00:00Z');
  const ERASED = '13700000007';
  const RECEIVER = { kind: 'webhook', url: 'http://127.0.0.1:1/alerts' };
  const NARROW = { tags: { agrees: ['yes'] } };
  let weir, shop, matches, postgres, side;
  /** Each has its rights cut after the backup. */
  let agency, admins, signedOut, code;
  /** What the rotations after the backup gave. */
  let rotated;
  const canSignIn = (credentials) =>
    login(roles.info().gatewayUrl, credentials).then(
      () => true,
      () => false,
    );
  const postForm = (path, form) =>
    stranger(roles.info().gatewayUrl).post(path, String(new URLSearchParams(form)), {
      'content-type': 'application/x-www-form-urlencoded',
    });
  const signInByCode = () => postForm('/v1/token', { grant_type: 'urn:weir:sign-in-code', code });
  const archivedMatches = () =>
    weir.admin.get('/v1/reports/matches/records?from=2026-05-01T00:00:00Z&to=2026-05-02T00:00:00Z');
  const archivedSubjects = async () => (await ok(archivedMatches())).items.map(({ match }) => match.subject);
  const send = (...events) =>
    weir.produce(
      'feed',
      0,
      events.map(([id, minute]) => ({ id, ts: T0 + minute * 60_000, cell: 'in' })),
    );
  const outline = (list) =>
    withoutRepeats(list)
      .map(({ subject, data }) => `${data.subscription} ${subject} ${data.tags.level}`)
      .sort();
  const recover = (...args) => runWeir(['recover', ...args], roles.env);

  beforeAll(async () => {
    postgres = await provide(POSTGRES, { signal: new AbortController().signal, report() {} });
    await roles.start();
    weir = await connect(roles);
    for (const name of ['feed', 'side', 'copy.side'])
      await weir.kafka.admin.ensureTopic({ name, partitions: 1 });
    await weir.upload('/v1/cells', 'cell,lon,lat\nin,120,30');
    await weir.upload('/v1/tag-sets/crm?key=id', `id,level\nann,1\nbob,1\ncat,1\n${ERASED},1`);
    await weir.upload('/v1/tag-sets/health?key=id', 'id,illness\nann,flu');
    const source = {
      topics: ['feed'],
      subject: 'id',
      time: 'ts',
      timeFormat: 'epoch-ms',
      cell: 'cell',
      latenessSeconds: 0,
    };
    await ok(weir.admin.put('/v1/sources/feed', source));
    side = {
      ...source,
      topics: ['side'],
      cell: undefined,
      fields: { n: 'number', imei: 'string' },
      mirror: { topicPrefix: 'copy.' },
    };
    await ok(weir.admin.put('/v1/sources/side', side));
    for (const kind of ['event', 'dwell'])
      await ok(weir.admin.put(`/v1/scenarios/${kind}`, { source: 'feed', kind }));
    for (const id of ['narrowed', 'withdrawn'])
      await ok(weir.admin.put(`/v1/scenarios/${id}`, { source: 'side', kind: 'event' }));
    await weir.upload('/v1/opt-outs/list', 'subject\n13800000001');
    for (const id of ['leaver', 'rogue']) await weir.subscriber(id);
    shop = await weir.subscriber('shop');
    await ok(shop.put('/v1/fences/f', { cells: ['in'] }));
    const common = { channel: 'all', tags: ['level'] };
    matches = await shop.matches(
      await shop.subscribe(
        { id: 'stay', scenario: 'dwell', params: { fences: ['f'], seconds: 1800 }, ...common },
        { id: 'each', scenario: 'event', ...common },
      ),
    );
    await grantRights();
  });

  async function grantRights() {
    admins = {};
    for (const id of ['demoted', 'removed', 'rotated'])
      admins[id] = await ok(weir.admin.post('/v1/admins', { id, role: 'admin', oidcSubject: `sso-${id}` }));
    for (const id of ['kept', 'old']) await ok(weir.admin.put(`/v1/alert-receivers/${id}`, RECEIVER));
    const { clientId, clientSecret } = roles.info().admin;
    ({ code } = await ok(
      postForm('/v1/sign-in-codes', { client_id: clientId, client_secret: clientSecret }),
    ));
    signedOut = await login(roles.info().gatewayUrl, admins.demoted);
    await weir.upload('/v1/tag-sets/consent?key=id', 'id,agrees\nx1,yes\nx2,yes');
    agency = await weir.subscriber('agency');
    // As an upgrade from 0.1.0 leaves them.
    for (const id of ['agency', 'shop'])
      await ok(weir.admin.patch(`/v1/subscribers/${id}`, { builtInQuotas: false }));
    await ok(agency.put('/v1/fences/f', { cells: ['in', 'far'] }));
    await weir.untilSucceeded(await ok(agency.put('/v1/audiences/barred', 'x1')));
    await weir.untilSucceeded(await ok(shop.put('/v1/audiences/mine', `subject\nann\n${ERASED}`)));
    await agency.subscribe(
      { id: 'edited', scenario: 'narrowed', excludeAudience: 'barred' },
      { id: 'fenced', scenario: 'dwell', params: { fences: ['f'], seconds: 86_400 } },
      ...['forgiven', 'halted', 'paused'].map((id) => ({ id, scenario: 'narrowed' })),
      { id: 'ungranted', scenario: 'narrowed', tags: ['level'] },
    );
    await ok(weir.admin.patch('/v1/subscriptions/forgiven?subscriber=agency', { paused: true }));
  }

  afterAll(() => weir?.close());

  async function cutRights() {
    const { admin } = weir;
    await ok(postForm('/v1/sign-outs', { token: signedOut.token }));
    await ok(signInByCode());
    await ok(admin.patch('/v1/admins/demoted', { role: 'reader', oidcSubject: null }));
    await ok(admin.delete('/v1/admins/removed'));
    await ok(admin.delete('/v1/alert-receivers/old'));
    await ok(admin.delete('/v1/tag-sets/health'));
    await ok(admin.delete('/v1/scenarios/withdrawn'));
    await weir.upload('/v1/tag-sets/consent?key=id', 'id,agrees\nx1,yes\nx2,no\nx3,no');
    await ok(admin.put('/v1/scenarios/narrowed', { source: 'side', kind: 'event', filter: NARROW }));
    await ok(agency.patch('/v1/subscriptions/edited', { cooldownSeconds: 60 }));
    await ok(agency.patch('/v1/subscriptions/paused', { paused: true }));
    await ok(admin.patch('/v1/subscriptions/forgiven?subscriber=agency', { paused: false }));
    await ok(admin.patch('/v1/subscriptions/halted?subscriber=agency', { paused: true }));
    await ok(agency.put('/v1/fences/f', { cells: ['in'] }));
    await weir.untilSucceeded(await ok(agency.put('/v1/audiences/barred', 'x1\nx2')));
    await ok(
      admin.patch('/v1/subscribers/agency', {
        grants: { tags: [] },
        quotas: { matchesPerDay: 5 },
        builtInQuotas: true,
      }),
    );
    rotated = {
      admin: await ok(admin.post('/v1/admins/rotated/secrets', { overlapSeconds: 0 })),
      agency: await ok(admin.post('/v1/subscribers/agency/secrets', { overlapSeconds: 0 })),
    };
    await weir.untilSucceeded(await ok(admin.post('/v1/erasures', { subjects: [ERASED] })));
  }

  test('of PostgreSQL and storage is restored under a Kafka that went on, and open visits survive', async () => {
    await send(['ann', 0], [ERASED, 0]);
    await eventually(() => expect(outline(matches)).toEqual([`each ${ERASED} 1`, 'each ann 1']));
    await eventually(async () => expect(await archivedSubjects()).toContain(ERASED));
    const [dump, copy] = ['weir.dump', 'storage-copy'].map((name) => join(directory, name));
    execFileSync(beside(postgres, 'pg_dump'), [
      '--format=custom',
      '--file',
      dump,
      roles.env.WEIR_POSTGRES_URL,
    ]);
    await roles.stop(['archiver']);
    cpSync(roles.env.WEIR_STORAGE, copy, { recursive: true });
    await roles.start(['archiver']);

    await cutRights();
    await weir.untilSucceeded(await ok(weir.admin.put('/v1/cluster', { shards: 4 })));
    await ok(shop.delete('/v1/subscriptions/each'));
    await shop.subscribe({ id: 'newer', scenario: 'event', channel: 'all' });
    await weir.upload('/v1/tag-sets/crm?key=id', 'id,level\nann,2\nbob,2\ncat,2');
    await ok(weir.admin.post('/v1/opt-outs', { subjects: ['bob'] }));
    await weir.upload('/v1/opt-outs/list', 'subject\n13800000001\n13800000002');
    await ok(weir.admin.patch('/v1/subscribers/rogue', { suspended: true }));
    await ok(weir.admin.delete('/v1/subscribers/leaver'));
    const newcomer = await weir.subscriber('newcomer');
    await newcomer.subscribe({ id: 'all', scenario: 'event' });
    await ok(weir.admin.post('/v1/subscribers/shop/secrets'));
    await shop.subscribe({ id: 'other', scenario: 'event', channel: 'other' });
    await ok(shop.delete('/v1/subscriptions/other'));
    await ok(weir.admin.put('/v1/sources/side', { ...side, readFrom: 'mirror', identifying: ['imei'] }));
    await weir.produce('copy.side', 0, [{ id: 'ann', ts: T0 }]);
    await weir.untilSettled('side', 1);
    expect((await recover()).stdout).toMatch(/nothing to do/);

    await roles.stop();
    await superuser.query('DROP DATABASE weir WITH (FORCE)');
    await superuser.query('CREATE DATABASE weir OWNER owner');
    execFileSync(beside(postgres, 'pg_restore'), [
      '--no-owner',
      '--exit-on-error',
      '--dbname',
      roles.env.WEIR_POSTGRES_URL,
      dump,
    ]);
    cpSync(copy, roles.env.WEIR_STORAGE, { recursive: true });
    await send(['bob', 10], ['13800000002', 15], ['cat', 20]);

    expect((await runWeir(['doctor'], roles.env)).stdout).toMatch(/fault +lacks change \d+, which Kafka has/);
    await roles.start(['gateway']);
    await eventually(async () =>
      expect(await shop.get('/v1/me')).toMatchObject({
        status: 503,
        body: { detail: expect.stringContaining('weir recover') },
      }),
    );
    await roles.stop(['gateway']);
    const lists = join(roles.env.WEIR_STORAGE, 'opt-out-list');
    renameSync(lists, `${lists}-aside`);
    expect(await recover()).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/LOSE +the newer opt-out list.*restore opt-out-list/s),
      stderr: expect.stringContaining('Storage lacks opt-out-list list, and'),
    });
    renameSync(`${lists}-aside`, lists);
    expect((await recover()).stdout.trim().replace(/ +/g, ' ').split('\n')).toEqual([
      expect.stringContaining('keep the 1 opt-outs'),
      'keep the newer account of admin demoted',
      'drop admin removed, who was deleted since',
      'keep the newer account of admin rotated',
      'keep the newer account of subscriber agency',
      'revoke the secret of subscriber leaver, which was deleted since',
      'suspend subscriber leaver',
      'keep the newer account of subscriber rogue',
      'suspend subscriber rogue',
      'keep the newer account of subscriber shop',
      'drop alert receiver old, which was deleted or given another URL since',
      'keep the newer source side',
      'keep the newer scenario narrowed',
      'drop scenario withdrawn with its 0 subscriptions, as it was deleted since',
      'drop tag set health, as it was deleted since',
      'keep the newer grants and quotas of subscriber agency',
      'keep the newer opt-out list, of 2 subjects',
      'keep the newer audience agency/barred',
      'keep the newer audience shop/mine',
      'keep the newer tag set consent, as a scope or a scenario tests it',
      'keep the newer subscription agency/edited',
      'pause subscription agency/fenced: the fence "f" went back to an earlier shape',
      'pause subscription agency/halted: it had been paused, or had ended',
      'pause subscription agency/paused: it had been paused, or had ended',
      'pause subscription agency/ungranted: it had been paused, or had ended',
      'pause subscription shop/each: it had been deleted',
      "drop an admin's pause of agency/forgiven, which was lifted since",
      "keep an admin's pause of agency/halted",
      'delete subscription shop/newer',
      'delete subscription newcomer/all',
      'restore tag-set crm',
      'restore subscriber leaver',
      'restore fence agency/f',
      'delete subscriber newcomer',
      'reserve the id newcomer, and leave its topics to their retention',
      'close the topics of newcomer to User:subscriber.newcomer',
      'keep topic weir.out.shop.other',
      'erase 1 subjects again',
      expect.stringMatching(/^remove \d+ tables and files in storage that PostgreSQL does not list$/),
      '',
      expect.stringContaining('Nothing was changed'),
    ]);
    expect((await recover('--rebuild-from', '2020-01-01T00:00:00Z')).stderr).toContain(
      'Kafka has changes that PostgreSQL lacks',
    );
    expect(await recover('--yes')).toMatchObject({ code: 0, stderr: '' });
    expect((await recover()).stdout).toMatch(/nothing to do/);
    await roles.start(['gateway']);
    expect(await archivedMatches()).toMatchObject({
      status: 503,
      body: { detail: expect.stringContaining('being cleared') },
    });
    expect(await ok(weir.admin.get('/v1/cluster'))).toMatchObject({ shards: 4 });
    await roles.start(['matcher']);
    expect(await shop.status('each')).toMatchObject({
      status: 'paused',
      reason: expect.stringContaining('had been deleted'),
    });
    await ok(shop.patch('/v1/subscriptions/each', { paused: false }));
    await shop.subscribe({ id: 'after', scenario: 'event', channel: 'all', tags: ['level'] });
    await weir.untilSettled('feed', 5);
    await send([ERASED, 34], ['cat', 35]);
    // No tag loader has run, and the restored tag set has already lost the subject.
    await eventually(() =>
      expect(outline(matches)).toEqual(
        expect.arrayContaining(['after cat 1', 'each cat 1', 'stay ann 1', `after ${ERASED} undefined`]),
      ),
    );
    expect(outline(matches).filter((line) => /bob|newer|2/.test(line))).toEqual([]);
    await roles.start(['tag-loader', 'archiver']);
  });

  test('leaves erased whoever was erased since, and keeps no list of them in clear', async () => {
    const subjects = await eventually(archivedSubjects);
    expect([subjects.includes('ann'), subjects.includes(ERASED)]).toEqual([true, false]);
    expect((await ok(shop.get('/v1/audiences/mine/members'))).items).toEqual(['ann']);
    expect((await weir.admin.post('/v1/tag-sets/crm/rollback')).status).toBe(409);
    const db = openDatabase(roles.env.WEIR_POSTGRES_URL);
    const records = await db.query("SELECT value FROM outbox WHERE key LIKE 'erased/%'").finally(db.close);
    expect(records).toMatchObject([{ value: { subjects: expect.stringMatching(/^sealed:/) } }]);
  });

  test('lets nobody sign in who could not before it', async () => {
    const offered = [
      admins.removed,
      admins.rotated,
      agency.account,
      rotated.admin,
      rotated.agency,
      admins.demoted,
    ];
    expect(await Promise.all(offered.map(canSignIn))).toEqual([false, false, false, true, true, true]);
    const statuses = await Promise.all([signedOut.get('/v1/me'), agency.get('/v1/me'), signInByCode()]);
    expect(statuses.map(({ status }) => status)).toEqual([401, 401, 401]);
    expect((await ok(weir.admin.get('/v1/admins'))).items).toEqual([
      { id: 'demoted', clientId: 'admin.demoted', role: 'reader' },
      { id: 'rotated', clientId: 'admin.rotated', role: 'admin', oidcSubject: 'sso-rotated' },
    ]);
    expect((await ok(weir.admin.get('/v1/alert-receivers'))).items).toMatchObject([{ id: 'kept' }]);
  });

  test('gives nobody more than it had before it', async () => {
    const { admin } = weir;
    expect(await ok(admin.get('/v1/subscribers/agency'))).toMatchObject({
      grants: { tags: [] },
      quotas: { matchesPerDay: 5 },
    });
    const coverLimitOf = async (id) => (await ok(admin.get(`/v1/subscribers/${id}/usage`))).fenceCover.limit;
    expect([await coverLimitOf('agency'), await coverLimitOf('shop')]).toEqual([
      BUILT_IN_QUOTAS.fenceCover,
      null,
    ]);
    expect((await ok(admin.get('/v1/scenarios/narrowed'))).filter).toEqual(NARROW);
    expect((await ok(admin.get('/v1/tag-sets/consent'))).subjects).toBe(3);
    expect((await ok(admin.get('/v1/sources/side'))).identifying).toEqual(['imei']);
    for (const path of ['scenarios/withdrawn', 'tag-sets/health'])
      expect((await admin.get(`/v1/${path}`)).status).toBe(404);
    const again = await login(roles.info().gatewayUrl, rotated.agency);
    expect((await ok(again.get('/v1/subscriptions'))).items).toMatchObject([
      { id: 'edited', status: 'active', cooldownSeconds: 60 },
      ...['fenced', 'forgiven', 'halted', 'paused', 'ungranted'].map((id) => ({ id, status: 'paused' })),
    ]);
    expect((await again.patch('/v1/subscriptions/halted', { paused: false })).status).toBe(403);
    expect(await ok(again.get('/v1/subscriptions/forgiven'))).not.toHaveProperty('pausedBy');
    expect((await ok(again.get('/v1/audiences/barred/members'))).items.sort()).toEqual(['x1', 'x2']);
  });

  test('leaves closed what was closed since', async () => {
    const check = await ok(weir.admin.post('/v1/opt-outs/checks', { subject: '13800000002' }));
    expect(check).toMatchObject({ listed: true });
    const isSuspended = async (id) => (await ok(weir.admin.get(`/v1/subscribers/${id}`))).suspended;
    expect(await Promise.all(['leaver', 'rogue', 'shop'].map(isSuspended))).toEqual([true, true, false]);
  });

  test('leaves a source that has moved where it is, and reads on', async () => {
    await weir.produce('copy.side', 0, [{ id: 'ann', ts: T0 + 60_000 }]);
    await weir.untilSettled('side', 2);
    expect(await ok(weir.admin.get('/v1/sources/side'))).toMatchObject({ readFrom: 'mirror' });
  });

  test('leaves no Kafka account or topic that Weir does not look after', async () => {
    const readers = async () =>
      (await weir.kafka.admin.listAcls({ resourceType: 'topic', pattern: 'prefixed' }))
        .filter(({ name }) => name.startsWith('weir.out.'))
        .map(({ principal }) => principal)
        .sort();
    await eventually(async () =>
      expect(await readers()).toEqual([
        'User:subscriber.agency.1',
        'User:subscriber.shop',
        'User:subscriber.shop.1',
      ]),
    );
    expect((await weir.admin.post('/v1/subscribers', { id: 'newcomer' })).status).toBe(409);
    await ok(shop.get('/v1/channels/other'));
    await ok(weir.admin.patch('/v1/subscribers/shop', { suspended: true }));
    await eventually(async () => expect(await readers()).toEqual(['User:subscriber.agency.1']));
    await ok(weir.admin.patch('/v1/subscribers/shop', { suspended: false }));
    await eventually(async () => expect(await readers()).toHaveLength(3));
  });

  test("makes Weir's topics again when Kafka has lost them, and the same events give the same ids", async () => {
    const before = withoutRepeats(matches).map(({ id }) => id);
    const rebuild = ['--rebuild-from', '2020-01-01T00:00:00Z', '--yes'];
    await roles.stop(['gateway', 'matcher']);
    expect(await recover(...rebuild)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Stop every role'),
    });
    await roles.stop();
    await weir.kafka.admin.deleteTopics(
      (await weir.kafka.admin.listTopics()).filter((name) => /^weir\.(?!out)/.test(name)),
    );
    expect((await runWeir(['doctor'], roles.env)).stdout).toMatch(/fault +has rules, and Kafka has none/);
    expect(await recover()).toMatchObject({ code: 1, stderr: expect.stringContaining('--rebuild-from') });
    expect(await recover(...rebuild)).toMatchObject({ code: 0 });
    matches.length = 0;
    await roles.start();
    await send(['ann', 60]);
    await eventually(() => expect(outline(matches)).toContain('stay cat 1'));
    const stayOfAnn = matches.find(({ subject, data }) => subject === 'ann' && data.subscription === 'stay');
    expect(before).toContain(stayOfAnn.id);
    expect(matches.filter(({ subject }) => subject === 'bob')).toEqual([]);
    // Only the event that came after the erasure is matched again.
    const minutes = matches
      .filter(({ subject }) => subject === ERASED)
      .map(({ time }) => (Date.parse(time) - T0) / 60_000);
    expect(new Set(minutes)).toEqual(new Set([34]));
    await shop.subscribe({ id: 'last', scenario: 'event' });
    const step = await eventually(async () => {
      const { decision } = await ok(shop.get('/v1/subscriptions/stay/explain?subject=cat'));
      expect(decision.step).not.toBe('archive-behind');
      return decision.step;
    });
    expect(step).toBe('delivered');
  });

  test('of storage that lacks tables in force has them named, and matching goes on once they are uploaded', async () => {
    await roles.stop();
    const lastShards = readdirSync(join(roles.env.WEIR_STORAGE, 'tag-set')).map((version) =>
      join(roles.env.WEIR_STORAGE, 'tag-set', version, 'shard-1'),
    );
    for (const cutShort of [(file) => truncateSync(file, 40), rmSync]) {
      for (const file of lastShards) cutShort(file);
      expect((await recover()).stderr).toContain('Storage lacks tag-set consent, tag-set crm, and');
    }
    for (const folder of ['cells', 'tag-set'])
      rmSync(join(roles.env.WEIR_STORAGE, folder), { recursive: true });
    expect(await recover()).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Storage lacks cells cells, tag-set consent, tag-set crm, and'),
    });

    await roles.start(['gateway', 'tag-loader']);
    const tables = {
      '/v1/cells': 'cell,lon,lat\nin,120,30',
      '/v1/tag-sets/consent?key=id': 'id,agrees\nx1,yes\nx2,no\nx3,no',
      '/v1/tag-sets/crm?key=id': 'id,level\nann,7\nbob,7\ncat,7',
    };
    for (const [path, table] of Object.entries(tables)) {
      const { job } = await ok(weir.admin.put(path, table));
      await eventually(async () =>
        expect(await ok(weir.admin.get(`/v1/jobs/${job}`))).toHaveProperty('result'),
      );
    }
    await roles.stop();
    expect(await recover('--rebuild-from', '2020-01-01T00:00:00Z', '--yes')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(
        /LOSE +the previous cell table.*LOSE +the previous version of tag set crm/s,
      ),
    });
    matches.length = 0;
    await roles.start();
    await eventually(() =>
      expect(outline(matches)).toEqual(expect.arrayContaining(['each ann 7', 'stay cat 7'])),
    );
  });
});
