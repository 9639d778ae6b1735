import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { describe, expect, test } from 'vitest';

const ROOT = join(import.meta.dirname, '..');
const MAY_IMPORT = {
  shared: ['shared'],
  gateway: ['gateway', 'shared'],
  matcher: ['matcher', 'shared'],
  archiver: ['archiver', 'matcher/core', 'shared'],
  'tag-loader': ['tag-loader', 'shared'],
  infra: ['infra', 'gateway', 'matcher', 'archiver', 'tag-loader', 'shared'],
};
/** Each may import only those before it. */
const WINGS = [
  'http',
  'sync',
  'access',
  'feeds',
  'subscriptions',
  'privacy',
  'history',
  'operations',
  'console',
];
/** Packages that only compute. Adding one here is a decision that it does no I/O and reads no clock for us. */
const PURE_PACKAGES = [
  'node:util',
  'node:buffer',
  'node:crypto',
  'avsc',
  'lossless-json',
  'flatbush',
  'gcoord',
  'luxon',
  'robust-predicates',
  'zod',
];
const IMPURE =
  /\b(Date\.now|new Date\b(?!\([^)])|DateTime\.(now|local|utc)\(\)|Math\.random|random(Bytes|Fill|Int|UUID)|getRandomValues|set(Timeout|Interval|Immediate)|queueMicrotask|(performance|process|console|crypto)\.|fetch\(|async |await )/g;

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
const ownImportsOf = new Map([...sources.keys()].map((file) => [file, []]));
for (const each of imports) if (each.isOwn) ownImportsOf.get(each.file).push(each);

/** The files below `folder`, and all that they load. */
function reachedFrom(folder) {
  const reached = new Set([...sources.keys()].filter((file) => file.startsWith(`${folder}/`)));
  for (const file of reached)
    for (const { target, isType } of ownImportsOf.get(file) ?? []) if (!isType) reached.add(target);
  return reached;
}

/** One path for each import that leads back to a file on its own way. */
function circlesIn(targetsOf, files) {
  const [circles, done] = [[], new Set()];
  const visit = (file, way) => {
    if (way.includes(file)) circles.push([...way.slice(way.indexOf(file)), file].join(' > '));
    if (way.includes(file) || done.has(file)) return;
    for (const target of targetsOf(file)) visit(target, [...way, file]);
    done.add(file);
  };
  for (const file of files) visit(file, []);
  return circles;
}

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

test('no role imports another, but for the archiver and the pure core', () => {
  // The checkout's scripts load what it has built.
  const own = imports.filter(({ isOwn, file }) => isOwn && !file.startsWith('infra/checkout/'));
  const isAllowed = ({ file, target }) =>
    MAY_IMPORT[topOf(file)].some((folder) => target.startsWith(`${folder}/`));
  expect(named(own.filter((each) => !isAllowed(each)))).toEqual([]);
});

test('the gateway is its wings, and each imports only those before it', () => {
  const wingOf = (path) => /^gateway\/([^/]+)\//.exec(path)?.[1];
  expect(new Set([...sources.keys()].flatMap((file) => wingOf(file) ?? []))).toEqual(new Set(WINGS));
  const isAllowed = ({ file, target }) =>
    wingOf(target) === undefined
      ? target === 'gateway/metrics.ts'
      : WINGS.indexOf(wingOf(target)) <= WINGS.indexOf(wingOf(file));
  const within = imports.filter(({ file, target }) => wingOf(file) && topOf(target) === 'gateway');
  expect(named(within.filter((each) => !isAllowed(each)))).toEqual([]);
});

test('only what wires the gateway takes all of its services', () => {
  const takers = [...sources].filter(([, text]) => /: Services[,;)\s]/.test(text));
  expect(takers.map(([file]) => file).sort()).toEqual(['gateway/app.ts', 'gateway/run.ts']);
});

test('no imports form a circle, not even of types', () => {
  expect(circlesIn((file) => ({ a: ['b'], b: ['c'], c: ['b'] })[file], ['a'])).toEqual(['b > c > b']);
  const targetsOf = (file) => (ownImportsOf.get(file) ?? []).map(({ target }) => target);
  expect(circlesIn(targetsOf, sources.keys())).toEqual([]);
});

test('shared holds only what two roles use, or a role and the command', () => {
  // Each counts for what it imports itself, and not for what it reaches through another.
  const usedBy = (top) => {
    const used = new Set([...sources.keys()].filter((file) => topOf(file) === top));
    for (const file of used)
      for (const { target } of ownImportsOf.get(file) ?? []) if (topOf(target) === 'shared') used.add(target);
    return used;
  };
  const uses = Object.keys(MAY_IMPORT)
    .filter((top) => top !== 'shared')
    .map(usedBy);
  const shared = [...sources.keys()].filter((file) => topOf(file) === 'shared');
  // Only the command consumes in a group, but all use of kafkajs stays in one folder.
  expect(shared.filter((file) => uses.filter((used) => used.has(file)).length < 2)).toEqual([
    'shared/kafka/consume.ts',
  ]);
});

test('the matcher knows nothing of PostgreSQL', () => {
  const reached = reachedFrom('matcher');
  expect(reached).toContain('shared/kafka/client.ts');
  expect([...reached].filter((file) => file.startsWith('shared/database/'))).toEqual([]);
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
  const loaded = reachedFrom('archiver/reconcile');
  expect(loaded).toContain('archiver/workspace.ts');
  expect([...loaded].filter((file) => /^(matcher\/core|shared\/(filter|geo))\//.test(file))).toEqual([]);
});

describe('matcher/core, with all that it loads', () => {
  const loaded = reachedFrom('matcher/core');
  const loadedBy = (path) => imports.filter(({ file, isType }) => file === path && !isType);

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
