import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { describe, expect, test } from 'vitest';

const ROOT = join(import.meta.dirname, '..');
const MAY_IMPORT = {
  shared: ['shared'],
  gateway: ['gateway', 'shared'],
  matcher: ['matcher', 'shared'],
  'tag-loader': ['tag-loader', 'shared'],
  infra: ['infra', 'gateway', 'matcher', 'tag-loader', 'shared'],
};
/** Packages that only compute. Adding one here is a decision that it does no I/O and reads no clock for us. */
const PURE_PACKAGES = ['node:util', 'node:buffer', 'flatbush', 'gcoord', 'luxon', 'robust-predicates', 'zod'];
const IMPURE =
  /\b(Date\.now|new Date\b(?!\([^)])|DateTime\.(now|local|utc)\(\)|Math\.random|set(Timeout|Interval|Immediate)|queueMicrotask|(performance|process|console|crypto)\.|fetch\(|async |await )/g;

const SPECIFIER =
  /(?:^(?:import|export)( type)?\b[^;'=]*?\bfrom |^import |\b(?:import|require|resolve)\()'([^']+)'/gm;
const withoutComments = (text) => text.replace(/^\s*(\/\*[\s\S]*?\*\/|\/\/.*)/gm, '');

/** Relative targets become paths from the root. */
function importsIn(file, text) {
  return [...text.matchAll(SPECIFIER)]
    .filter(([statement, , specifier]) => !statement.startsWith('resolve') || specifier.startsWith('kafkajs'))
    .map(([, type, specifier]) => {
      const isOwn = specifier.startsWith('.');
      return {
        file,
        isOwn,
        isType: Boolean(type),
        target: isOwn ? posix.join(file, '..', specifier) : specifier,
      };
    });
}

const sources = new Map(
  Object.keys(MAY_IMPORT)
    .flatMap((top) => readdirSync(join(ROOT, top), { recursive: true }).map((path) => `${top}/${path}`))
    .filter((file) => /\.(tsx?|mjs)$/.test(file) && !file.endsWith('.test.ts'))
    .map((file) => [file, withoutComments(readFileSync(join(ROOT, file), 'utf8'))]),
);
const imports = [...sources].flatMap(([file, text]) => importsIn(file, text));
const named = (list) => list.map(({ file, target }) => `${file} imports ${target}`);
const topOf = (path) => path.split('/')[0];

test('every form of import is seen', () => {
  const text = [
    "import { a,\n  type B } from './a.ts';",
    "import type { C } from '../c.ts';",
    "export * from 'd';",
    "import 'e';",
    "const f = await import('f'), g = require('g');",
  ].join('\n');
  expect(importsIn('x/y.ts', text).map(({ target, isType }) => (isType ? `type ${target}` : target))).toEqual(
    [...['x/a.ts', 'type c.ts', 'd', 'e', 'f', 'g']],
  );
});

test('infra imports the services, and the services import only shared', () => {
  // The checkout's scripts load what it has built.
  const own = imports.filter(({ isOwn, file }) => isOwn && !file.startsWith('infra/checkout/'));
  expect(named(own.filter(({ file, target }) => !MAY_IMPORT[topOf(file)].includes(topOf(target))))).toEqual(
    [],
  );
});

test('relative imports in TypeScript name a .ts file that exists', () => {
  const own = imports.filter(
    ({ isOwn, file, target }) => isOwn && !file.endsWith('.mjs') && !target.endsWith('/.api-types.ts'),
  );
  expect(
    named(own.filter(({ target }) => !/\.tsx?$/.test(target) || !existsSync(join(ROOT, target)))),
  ).toEqual([]);
});

test('the console is built on the public API alone', () => {
  const own = imports.filter(({ isOwn, file }) => isOwn && file.startsWith('gateway/console/app/'));
  expect(own.length).toBeGreaterThan(0);
  expect(named(own.filter(({ target }) => !target.startsWith('gateway/console/app/')))).toEqual([]);
});

test('only shared/kafka imports kafkajs', () => {
  const users = imports.filter(({ target }) => topOf(target) === 'kafkajs');
  expect(users.length).toBeGreaterThan(0);
  expect(named(users.filter(({ file }) => !file.startsWith('shared/kafka/')))).toEqual([]);
});

test('reconciliation shares no rule, filter or geometry with the core', () => {
  const loaded = new Set([...sources.keys()].filter((file) => file.startsWith('matcher/history/reconcile/')));
  for (const path of loaded) {
    for (const { target } of imports.filter(({ file, isOwn, isType }) => file === path && isOwn && !isType))
      loaded.add(target);
  }
  expect(loaded).toContain('matcher/history/workspace.ts');
  expect([...loaded].filter((file) => /^(matcher\/core|shared\/(filter|geo))\//.test(file))).toEqual([]);
});

describe('matcher/core, with all that it loads', () => {
  const loaded = new Set([...sources.keys()].filter((file) => file.startsWith('matcher/core/')));
  const loadedBy = (path) => imports.filter(({ file, isType }) => file === path && !isType);
  for (const file of loaded) for (const { isOwn, target } of loadedBy(file)) if (isOwn) loaded.add(target);

  test('takes in no other part of the matcher', () => {
    expect(loaded).toContain('shared/filter/value-test.ts');
    expect([...loaded].filter((file) => !/^(matcher\/core|shared)\//.test(file))).toEqual([]);
  });

  test('imports nothing that does I/O', () => {
    const outside = [...loaded].flatMap(loadedBy).filter(({ isOwn }) => !isOwn);
    expect(named(outside.filter(({ target }) => !PURE_PACKAGES.includes(target)))).toEqual([]);
  });

  test('is synchronous, and has no clock, timer or randomness', () => {
    expect('Date.now() new Date() new Date(ms) Math.random()'.match(IMPURE)).toEqual([
      'Date.now',
      'new Date',
      'Math.random',
    ]);
    expect(
      [...loaded].flatMap((file) => (sources.get(file).match(IMPURE) ?? []).map((use) => `${file}: ${use}`)),
    ).toEqual([]);
  });
});
