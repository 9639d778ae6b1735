import { join } from 'node:path';
import { afterAll, beforeAll, expect } from 'vitest';
import { readDemoFile } from '../../../infra/demo/demo-file.ts';
import { login } from '../../support/api.ts';
import { openBrowser, openPage } from '../../support/browser.ts';
import { eventually } from '../../support/eventually.ts';
import { connect } from '../../support/live.ts';
import { startStack } from '../../support/stack.ts';

export const MARKUP = '<img src=x onerror=alert(1)> & "more"';
export const problems = [];
export let stack, weir, browser, url, links, shop, admin, demo;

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

export const press = (page, name, role = 'button') =>
  page.getByRole(role, { name, exact: true }).first().click();
export const field = (page, label) => page.getByLabel(label, { exact: true });
export const see = (page, text) => page.getByText(text).first().waitFor();
export const figure = async (page, label) =>
  Number((await page.locator(`dt:text-is("${label}") + dd`).first().innerText()).replaceAll(',', ''));
export const untilFigure = (page, label, least) =>
  eventually(async () => expect(await figure(page, label)).toBeGreaterThanOrEqual(least));
export const untilLoaded = (page) =>
  page.waitForFunction(() => document.querySelector('h1') && !document.querySelector('[aria-busy="true"]'));

export async function picture(page, name) {
  if (process.env.WEIR_SCREENSHOTS)
    await page.screenshot({ path: join(process.env.WEIR_SCREENSHOTS, `${name}.png`), fullPage: true });
}
