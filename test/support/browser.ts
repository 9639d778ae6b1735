import { chromium } from 'playwright-core';
import { provide } from '../../infra/stack/provide.ts';

const CHROMIUM = {
  title: 'Chromium',
  executable: 'chromium',
  versionArgument: '--version',
  versionPattern: /Chromium (\d+)/,
  minimumMajor: 120,
  usualDirectories: () => [],
  systemPackages: { 'apt-get': 'chromium', dnf: 'chromium', brew: 'chromium' },
};

/** The Chromium on the PATH, or `WEIR_TEST_BROWSER`. It can reach loopback only, and draws WebGL without a GPU. */
export async function openBrowser() {
  const executablePath =
    process.env.WEIR_TEST_BROWSER ??
    (await provide(CHROMIUM, { signal: new AbortController().signal, report: console.error }));
  const args = [
    '--use-angle=swiftshader',
    '--enable-unsafe-swiftshader',
    '--disable-quic',
    '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  ];
  return chromium.launch({ executablePath, args });
}

/** `problems` collects the page's uncaught errors, breaches of its policy, and calls to any other server. */
export async function openPage(browser, baseURL, problems) {
  const context = await browser.newContext({
    baseURL,
    viewport: { width: 1280, height: 800 },
    locale: 'en-GB',
    timezoneId: 'Asia/Shanghai',
  });
  const page = await context.newPage();
  page.setDefaultTimeout(30_000);
  page.on('pageerror', (error) => problems.push(error.stack));
  page.on(
    'console',
    (message) => /Content.Security.Policy/.test(message.text()) && problems.push(message.text()),
  );
  page.on(
    'request',
    (request) =>
      /^http/.test(request.url()) && !request.url().startsWith(baseURL) && problems.push(request.url()),
  );
  return page;
}
