/** The console in real Chromium, on the simulated city. WEIR_SCREENSHOTS names a folder for a picture of every view. */
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { readDemoFile } from '../../infra/demo/demo-file.ts';
import { client, login } from '../support/api.ts';
import { openBrowser, openPage } from '../support/browser.ts';
import { eventually } from '../support/eventually.ts';
import { connect, ok } from '../support/live.ts';
import { startStack } from '../support/stack.ts';

const MARKUP = '<img src=x onerror=alert(1)> & "more"';
const problems = [];
let stack, weir, browser, url, links, shop, admin, demo, pseudonym;

beforeAll(async () => {
  const env = { WEIR_MONITOR_INTERVAL_MS: '1000', WEIR_ARCHIVE_INTERVAL_MS: '2000' };
  [stack, browser] = await Promise.all([
    startStack({ matchers: 1, shards: 2, hasCity: true, env }),
    openBrowser(),
  ]);
  url = stack.info().gatewayUrl;
  links = await eventually(() => {
    const found = stack.output().match(/http:\S+#code=\w+/g);
    expect(found).toHaveLength(2);
    return found;
  });
  [shop, admin] = [await openPage(browser, url, problems), await openPage(browser, url, problems)];
  [weir, demo] = [await connect(stack), await login(url, readDemoFile(stack.directory).account)];
});

afterAll(async () => {
  await Promise.all([browser?.close(), weir?.close()]);
  await stack?.stop();
});

const press = (page, name, role = 'button') => page.getByRole(role, { name, exact: true }).first().click();
const field = (page, label) => page.getByLabel(label, { exact: true });
const see = (page, text) => page.getByText(text).first().waitFor();
const figure = async (page, label) =>
  Number((await page.locator(`dt:text-is("${label}") + dd`).first().innerText()).replaceAll(',', ''));
const untilFigure = (page, label, least) =>
  eventually(async () => expect(await figure(page, label)).toBeGreaterThanOrEqual(least));
const untilLoaded = (page) =>
  page.waitForFunction(() => document.querySelector('h1') && !document.querySelector('[aria-busy="true"]'));

async function picture(page, name) {
  if (process.env.WEIR_SCREENSHOTS)
    await page.screenshot({ path: join(process.env.WEIR_SCREENSHOTS, `${name}.png`), fullPage: true });
}

describe('a subscriber', () => {
  test('signs in by the printed link, which works once', async () => {
    await shop.goto(links[1]);
    await see(shop, 'subscriber.demo');
    expect(shop.url()).not.toContain('code');
    await admin.goto(links[1]);
    await see(admin, 'has been used');
    await picture(admin, 'sign-in');
  });

  test('draws a fence, and sees its cells and the people inside', async () => {
    await press(shop, 'Fences', 'link');
    await press(shop, 'New fence', 'link');
    await press(shop, 'Polygon');
    const { x, y, width, height } = await shop.locator('.map').boundingBox();
    for (const [across, down] of [
      [0.35, 0.3],
      [0.68, 0.25],
      [0.72, 0.6],
      [0.4, 0.68],
      [0.35, 0.3],
    ]) {
      await shop.mouse.move(x + width * across, y + height * down, { steps: 2 });
      await shop.mouse.click(x + width * across, y + height * down);
    }
    await untilFigure(shop, 'Cells taken in', 10);
    const cellCount = await figure(shop, 'Cells taken in');
    await field(shop, 'Name').fill('lake');
    await press(shop, 'Save fence');
    await see(shop, 'The name lake is taken');
    await field(shop, 'Name').fill('old-town');
    await press(shop, 'Save fence');
    await shop.waitForURL('**/fences/old-town');
    expect(await ok(demo.get('/v1/fences/old-town'))).toMatchObject({
      cellCount,
      geometry: { type: 'MultiPolygon' },
    });
    await eventually(async () =>
      expect((await ok(demo.get('/v1/fences/old-town/occupancy'))).subjects).toBeGreaterThanOrEqual(10),
    );
    await shop.reload();
    await untilFigure(shop, 'People inside the saved fence', 10);
  });

  test('builds a filter, sees its error in place and its backtest, subscribes, and sees a match arrive', async () => {
    await press(shop, 'Subscribe', 'link');
    await field(shop, 'Name').fill('young-visitors');
    await field(shop, 'Description').fill(MARKUP);
    await press(shop, 'Add a condition');
    await field(shop, 'Field').selectOption('tags.age');
    await field(shop, 'Test').selectOption('one-of');
    await field(shop, 'Values').fill('young');
    await press(shop, 'Subscribe');
    await shop.locator('.condition .error').waitFor();
    await field(shop, 'Test').selectOption('range');
    await field(shop, 'At least').fill('18');
    await field(shop, 'Below').fill('60');
    await press(shop, 'Edit as JSON');
    expect(JSON.parse(await field(shop, 'Filter as JSON').inputValue())).toEqual({
      tags: { age: [{ numeric: ['>=', 18, '<', 60] }] },
    });
    await press(shop, 'Edit in the form');
    await field(shop, 'age').check();
    await field(shop, 'Also those for whom it is already so').check();
    await press(shop, 'Backtest');
    await untilFigure(shop, 'Have these tags', 100);
    await untilFigure(shop, 'Matches', 10);
    await picture(shop, 'backtest');
    await press(shop, 'Subscribe');
    await shop.waitForURL('**/subscriptions/young-visitors');
    await shop.getByRole('cell', { name: 'old-town' }).first().waitFor();
    expect(await shop.locator('tbody time').first().innerText()).toContain('GMT+8');
    pseudonym = await shop.locator('tbody code').first().getAttribute('title');
    await see(shop, MARKUP);
    expect((await ok(demo.get('/v1/audiences'))).items).toEqual([]);
  });

  test('edits, pauses and resumes it, by keyboard', async () => {
    const byKeyboard = async (name) => {
      while ((await shop.evaluate(() => document.activeElement.textContent)) !== name)
        await shop.keyboard.press('Tab');
      await shop.keyboard.press('Enter');
    };
    await byKeyboard('Pause');
    await see(shop, 'Its subscriber paused it');
    await byKeyboard('Resume');
    await shop.getByText('active', { exact: true }).waitFor();
    await byKeyboard('Edit');
    await field(shop, 'Below').fill('');
    await ok(
      demo.patch('/v1/subscriptions/young-visitors', { paused: true, endsAt: '2099-01-01T00:00:00Z' }),
    );
    await see(shop, 'Its subscriber paused it');
    await field(shop, 'Cooldown (hours)').pressSequentially('1.05');
    await field(shop, 'Description').fill('');
    await shop.keyboard.press('Enter');
    await see(shop, 'someone changed endsAt');
    await press(shop, 'Save mine over theirs');
    await see(shop, /^Saved\.$/);
    const stored = await ok(demo.get('/v1/subscriptions/young-visitors'));
    expect([stored.filter, stored.description, stored.tags]).toEqual([
      { tags: { age: [{ numeric: ['>=', 18] }] } },
      undefined,
      ['age'],
    ]);
    expect(stored).toMatchObject({ cooldownSeconds: 3780, endsAt: '2099-01-01T00:00:00Z' });
    await ok(demo.patch('/v1/subscriptions/young-visitors', { paused: false, cooldownSeconds: null }));
  });
});

describe('an admin', () => {
  test('lowers the quota, and sees matches held', async () => {
    await admin.goto(links[0]);
    await press(admin, 'Subscribers', 'link');
    await press(admin, 'demo', 'link');
    await admin.getByRole('spinbutton', { name: 'Matches a day' }).fill('1');
    await press(admin, 'Save quotas');
    await untilFigure(admin, 'Held', 1);
    await untilFigure(shop, 'Held', 1);
    await see(shop, 'Matches are being held');
  });

  test('asks why a subject matched', async () => {
    await press(admin, 'Explain', 'link');
    await field(admin, 'Subscription').fill('young-visitors');
    const { subject } = await ok(
      weir.admin.post('/v1/pseudonym-resolutions', { subscriber: 'demo', pseudonym }),
    );
    await field(admin, 'Subject').fill(subject);
    await press(admin, 'Explain');
    await see(admin, 'and reached weir.out.demo.area-enter');
    await picture(admin, 'explanation');
  });

  test('uploads tags and rolls them back, and is told why a table is refused', async () => {
    await press(admin, 'Cells and tags', 'link');
    await field(admin, 'Tag set').fill('extra');
    await field(admin, 'Column of subjects').fill('id');
    const upload = async (table) => {
      await field(admin, 'Table of tags').setInputFiles({
        name: 'tags.csv',
        mimeType: 'text/csv',
        buffer: Buffer.from(table),
      });
      await press(admin, 'Upload tags');
    };
    const row = admin.getByRole('region', { name: 'Tag sets' }).getByRole('row', { name: /^extra/ });
    for (const tag of ['first', 'second']) {
      await upload(`id,${tag}\na,1`);
      await row.getByText(tag).waitFor();
    }
    await row.getByRole('button', { name: 'Roll back' }).click();
    await press(admin, 'Yes, roll back');
    await row.getByText('first').waitFor();
    await upload('id,third\na,1\nb,1\nc,1');
    await row.getByText('third').waitFor();
    await upload('id,fourth\na,1');
    await press(admin, 'Load anyway');
    await admin
      .getByRole('dialog')
      .getByText(/shrink from 3 subjects to 1/)
      .waitFor();
    await press(admin, 'Yes, load anyway');
    await row.getByText('fourth').waitFor();
    await upload('id,first\na,1,2');
    await see(admin, /line 2/i);
  });

  test('creates a subscriber, who signs in with its secret to empty views', async () => {
    await admin.goto('/console/subscribers/~new');
    await field(admin, 'Name').fill('bakery');
    await field(admin, 'area-enter').check();
    await press(admin, 'Create');
    const { clientId, clientSecret } = JSON.parse(await admin.locator('pre').innerText());
    const bakery = await openPage(browser, url, problems);
    await bakery.goto('/console/subscriptions');
    await field(bakery, 'Client id').fill(clientId);
    await field(bakery, 'Client secret').fill(clientSecret);
    await bakery.keyboard.press('Enter');
    await see(bakery, 'You have no subscription yet');
    await bakery.goto('/console/subscriptions/young-visitors');
    await see(bakery, 'There is no subscription "young-visitors"');
    const token = await bakery.evaluate(() => sessionStorage.getItem('weir.token'));
    await ok(client(url, token).get('/v1/me'));
    await press(bakery, 'Sign out');
    await field(bakery, 'Client secret').waitFor();
    expect((await client(url, token).get('/v1/me')).status).toBe(401);
    await bakery.close();
  });
});

describe('editors', () => {
  beforeAll(async () => {
    for (const [page, { token }] of [
      [shop, demo],
      [admin, weir.admin],
    ]) {
      await page.goto('/console/');
      await page.evaluate((token) => sessionStorage.setItem('weir.token', token), token);
    }
  });

  const saved = (page) => see(page, /^Saved/);
  const circle = (radiusMeters) => ({ circle: { lon: -30, lat: 30, radiusMeters } });

  test('a fence opens as it is now, and is never saved over a newer one unasked', async () => {
    const path = '/v1/fences/market';
    await ok(demo.put(path, { ...circle(900), description: 'first' }));
    await shop.goto('/console/fences/market');
    await field(shop, 'Description').waitFor();
    await press(shop, 'Fences', 'link');
    await shop.getByRole('link', { name: 'market' }).waitFor();
    await ok(demo.delete(path));
    await ok(demo.put(path, { ...circle(700), description: 'namesake' }));
    await press(shop, 'market', 'link');
    expect(await field(shop, 'Description').inputValue()).toBe('namesake');

    await field(shop, 'Description').fill('mine');
    await ok(demo.put(path, { ...circle(800), description: 'namesake' }));
    await press(shop, 'Save fence');
    await see(shop, 'someone changed circle');
    expect(await ok(demo.get(path))).toMatchObject({ ...circle(800), description: 'namesake' });
    await press(shop, 'Save mine over theirs');
    await saved(shop);
    expect(await ok(demo.get(path))).toMatchObject({ ...circle(700), description: 'mine' });

    await ok(demo.delete(path));
    await press(shop, 'Save fence');
    await see(shop, 'this was deleted');
    expect(await field(shop, 'Description').inputValue()).toBe('mine');
    expect((await demo.get(path)).status).toBe(404);
  });

  test("an admin's each keep what was typed, and what another saved meanwhile", async () => {
    const source = { topics: ['spare'], subject: 'who', time: 'ts' };
    const scenario = { source: 'spare', kind: 'event' };
    await ok(weir.admin.put('/v1/sources/spare', source));
    await ok(weir.admin.put('/v1/scenarios/spare', scenario));
    await ok(weir.admin.post('/v1/subscribers', { id: 'spare' }));
    const tiles = { tiles: { url: `${url}/{z}/{x}/{y}`, attribution: 'theirs' } };
    for (const [view, label, typed, button, method, path, theirs] of [
      [
        'sources/spare',
        'As JSON',
        JSON.stringify(source),
        'Save source',
        'put',
        'sources/spare',
        { ...source, latenessSeconds: 9 },
      ],
      [
        'scenarios/spare',
        'Description',
        'mine',
        'Save scenario',
        'put',
        'scenarios/spare',
        { ...scenario, description: 'theirs' },
      ],
      ['subscribers', 'Matches a day', '7', 'Save quotas', 'put', 'quota-defaults', { fences: 500 }],
      [
        'subscribers/spare',
        'Matches a day',
        '7',
        'Save quotas',
        'patch',
        'subscribers/spare',
        { quotas: { fences: 3 } },
      ],
      [
        'subscribers/spare/grants',
        'Fewest cells in a fence',
        '7',
        'Save grants',
        'patch',
        'subscribers/spare',
        { grants: { minFenceCells: 9 } },
      ],
      ['tables', 'Attribution', 'mine', 'Save tiles', 'put', 'map', tiles],
    ]) {
      await admin.goto(`/console/${view}`);
      const input = field(admin, label).and(admin.locator('input, textarea'));
      await input.fill(typed);
      await ok(weir.admin[method](`/v1/${path}`, theirs));
      await press(admin, button);
      await see(admin, 'someone changed');
      expect(await input.inputValue(), view).toBe(typed);
      expect(await ok(weir.admin.get(`/v1/${path}`)), view).toMatchObject(theirs);
    }
    await ok(weir.admin.put('/v1/map', { tiles: null }));
  });

  test('a button never acts on a namesake or a newer copy', async () => {
    const put = (client, path, first, second) => [
      () => ok(client.put(path, first)),
      () => ok(client.put(path, second)),
    ];
    const source = { topics: ['doomed'], subject: 'id', time: 'ts' };
    const scenario = { source: 'signalling', kind: 'event' };
    const subscription = { id: 'doomed', scenario: 'power-on' };
    const aged = (age) => ({ filter: { age: [age] } });
    const receiver = (kind) => ({ kind, url: `${url}/doomed` });
    const edits = {
      fences: [circle(700), circle(800)],
      audiences: [aged(1), aged(2)],
      sources: [source, { ...source, description: 'newer' }],
      scenarios: [scenario, { ...scenario, description: 'newer' }],
      'alert-receivers': [receiver('webhook'), receiver('alertmanager')],
    };
    const cases = [
      [shop, demo, 'fences', 'fences/doomed'],
      [shop, demo, 'audiences', 'audiences'],
      [shop, demo, 'subscriptions', 'subscriptions/doomed/connect'],
      [admin, weir.admin, 'sources', 'sources/doomed'],
      [admin, weir.admin, 'scenarios', 'scenarios/doomed'],
      [admin, weir.admin, 'alert-receivers', 'alerts'],
    ];
    for (const [page, client, kind, view] of cases) {
      const path = `/v1/${kind}/doomed`;
      const remake = async () => {
        await client.delete(path);
        await ok(client.post('/v1/subscriptions', subscription));
      };
      const [make, change] = edits[kind] ? put(client, path, ...edits[kind]) : [remake, remake];
      await make();
      await page.goto(`/console/${view}`);
      await press(page, 'Delete');
      await change();
      await press(page, 'Yes, delete');
      await see(page, 'Nothing was done');
      expect((await client.get(path)).status, kind).toBe(200);
      await page.reload();
      await press(page, 'Delete');
      await press(page, 'Yes, delete');
      await eventually(async () => expect((await client.get(path)).status, kind).toBe(404));
    }
  });

  test('a new receiver does not replace its namesake', async () => {
    const path = '/v1/alert-receivers/pager';
    await ok(weir.admin.put(path, { kind: 'alertmanager', url: `${url}/first` }));
    await admin.goto('/console/alerts');
    await field(admin, 'Name').fill('pager');
    await field(admin, 'URL').fill(`${url}/second`);
    await press(admin, 'Save receiver');
    await see(admin, 'The name pager is taken');
    expect((await ok(weir.admin.get(path))).kind).toBe('alertmanager');
    await ok(weir.admin.delete(path));
  });

  test('an edit that drops state is asked about', async () => {
    const path = '/v1/scenarios/call-count';
    await ok(weir.admin.put(path, { source: 'calls', kind: 'total', period: 'month' }));
    await admin.goto('/console/scenarios/call-count');
    await field(admin, 'Period').selectOption('day');
    await press(admin, 'Save scenario');
    await see(admin, 'would drop the sums of the scenario "call-count"');
    expect((await ok(weir.admin.get(path))).period).toBe('month');
    await press(admin, 'Drop it and save');
    await saved(admin);
    expect((await ok(weir.admin.get(path))).period).toBe('day');
  });
});

test('every view loads from its own URL and fits, wide and light, and narrow and dark', async () => {
  await weir.produce('calls', 0, [MARKUP]);
  const { id } = await ok(weir.admin.post('/v1/reconciliations', {}));
  const tabs = ['', '/history', '/connect', '/explain', '/edit'].map(
    (tab) => `subscriptions/young-visitors${tab}`,
  );
  const adminViews =
    'alerts subscribers subscribers/~new subscribers/demo subscribers/demo/grants sources sources/calls sources/calls/dead-letters scenarios scenarios/low-balance tables matches reconciliations lineage waste audit';
  const views = [
    [
      shop,
      'subscriber',
      [
        '',
        'catalogue',
        'catalogue/area-dwell',
        'fences',
        'fences/old-town',
        'audiences',
        'subscriptions',
        'matches',
        ...tabs,
      ],
    ],
    [admin, 'admin', ['', ...adminViews.split(' '), `reconciliations/${id}`]],
  ];
  for (const [page, role, paths] of views) {
    for (const path of paths) {
      await page.goto(`/console/${path}`);
      for (const [width, colorScheme] of [
        [1280, 'light'],
        [390, 'dark'],
      ]) {
        await Promise.all([page.setViewportSize({ width, height: 800 }), page.emulateMedia({ colorScheme })]);
        await untilLoaded(page);
        await eventually(
          async () =>
            expect(await page.evaluate(() => document.documentElement.scrollWidth), path).toBeLessThanOrEqual(
              width,
            ),
          5000,
        );
        expect(await page.title(), path).toMatch(/^(?!No such).* · Weir$/);
        expect(await page.getByRole('button', { name: 'Try again' }).count(), path).toBe(0);
        await picture(page, `${role}-${path.replace(id, 'one').replaceAll('/', '-') || 'home'}-${width}`);
      }
    }
  }
  expect(problems).toEqual([]);
});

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
