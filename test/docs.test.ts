import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { settingsTables } from '../infra/cli/settings-page.ts';

const ROOT = join(import.meta.dirname, '..');
const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const PAGES = [
  'README.md',
  'CHANGELOG.md',
  'examples/README.md',
  ...readdirSync(join(ROOT, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

it('the configuration page is what "npm run docs" would write', () => {
  const unpadded = (text) => text.replace(/ +/g, ' ').replace(/-+/g, '-').trim();
  const page = read('docs/configuration.md');
  expect(unpadded(page.slice(page.indexOf('## ')))).toBe(unpadded(settingsTables()));
});

it.each(PAGES)('every link in %s leads to a file and a heading that exist', (page) => {
  const anchorsOf = (path) =>
    [...read(path).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = [...read(page).matchAll(/\]\((?!http)([^)#]*)(?:#([^)]*))?\)/g)].filter(
    ([, file, anchor]) => {
      const target = file === '' ? page : join(dirname(page), file);
      return !existsSync(join(ROOT, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
    },
  );
  expect(broken.map(([link]) => link)).toEqual([]);
});

it('the README lists every page of the manual', () => {
  const listed = read('README.md');
  expect(PAGES.filter((page) => page.startsWith('docs/') && !listed.includes(`](${page})`))).toEqual([]);
});
