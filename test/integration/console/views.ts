import { expect, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { ok } from '../../support/live.ts';
import { admin, MARKUP, picture, problems, shop, untilLoaded, weir } from './setup.ts';

test('every view loads from its own URL and fits, wide and light, and narrow and dark', async () => {
  await weir.produce('calls', 0, [MARKUP]);
  const { id } = await ok(weir.admin.post('/v1/reconciliations', {}));
  const tabs = ['', '/history', '/connect', '/explain', '/edit'].map(
    (tab) => `subscriptions/young-visitors${tab}`,
  );
  const adminViews =
    'alerts costs subscribers subscribers/~new subscribers/demo subscribers/demo/grants subscribers/demo/subscriptions subscribers/demo/fences subscribers/demo/audiences sources sources/calls sources/calls/dead-letters scenarios scenarios/low-balance tables matches reconciliations questions lineage waste audit';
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
