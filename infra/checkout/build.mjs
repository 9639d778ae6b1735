import { createHash } from 'node:crypto';
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, relative } from 'node:path';

const STAMP = 'dist/.built';
const STAGING = 'dist/.staging';
const CONSOLE_APP = 'gateway/console/app';

/** @returns {string[]} the files under `folders`, relative to `base`, but for hidden ones */
function filesUnder(base, folders) {
  return folders
    .filter((folder) => existsSync(join(base, folder)))
    .flatMap((folder) => readdirSync(join(base, folder), { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile() && !entry.name.startsWith('.'))
    .map((entry) => relative(base, join(entry.parentPath, entry.name)))
    .sort();
}

function sourceFolders(root) {
  return JSON.parse(readFileSync(join(root, 'tsconfig.json'), 'utf8')).include;
}

function sources(root) {
  return filesUnder(root, sourceFolders(root)).filter(
    (path) => !path.endsWith('.test.ts') && !/^infra\/(checkout|deploy)\//.test(path),
  );
}

/** Unlike the newest time, this also changes when a file is deleted, renamed or put back. */
function fingerprint(root) {
  const hash = createHash('sha256');
  for (const path of ['tsconfig.json', 'package-lock.json', ...sources(root)]) {
    const stat = statSync(join(root, path), { throwIfNoEntry: false });
    hash.update(`${path} ${stat?.mtimeMs} ${stat?.size}\n`);
  }
  return hash.digest('hex');
}

/** @param {string} root */
export function isBuilt(root) {
  return existsSync(join(root, STAMP)) && readFileSync(join(root, STAMP), 'utf8') === fingerprint(root);
}

/**
 * Compiles aside, then moves each file into place, as a running stack may be loading from dist/.
 *
 * @param {string} root
 * @param {(command: string, args: string[]) => Promise<void>} run
 */
export async function build(root, run) {
  console.error('Building ...');
  // Taken first, so that an edit made during the build causes another.
  const built = fingerprint(root);
  const [dist, staging, folders] = [join(root, 'dist'), join(root, STAGING), sourceFolders(root)];
  rmSync(staging, { recursive: true, force: true });
  await run(process.execPath, ['node_modules/typescript/bin/tsc', '--noCheck', '--outDir', STAGING]);
  const vite = [
    'node_modules/vite/bin/vite.js',
    'build',
    CONSOLE_APP,
    '--base',
    '/console/',
    '--logLevel',
    'error',
  ];
  await run(process.execPath, [
    ...vite,
    '--assetsInlineLimit',
    '0',
    '--outDir',
    join(staging, 'gateway/console/built'),
  ]);
  for (const asset of sources(root).filter(
    (path) => !path.endsWith('.ts') && !path.startsWith(CONSOLE_APP),
  )) {
    cpSync(join(root, asset), join(staging, asset));
  }

  const outputs = new Set(filesUnder(staging, folders));
  for (const path of outputs) {
    if (path.endsWith('.js.map')) raiseSourceMap(join(staging, path));
    mkdirSync(dirname(join(dist, path)), { recursive: true });
    renameSync(join(staging, path), join(dist, path));
  }
  for (const path of filesUnder(dist, folders)) if (!outputs.has(path)) rmSync(join(dist, path));
  rmSync(staging, { recursive: true });
  writeFileSync(join(root, STAMP), built);
}

/** The map was written one folder deeper than it will lie. */
function raiseSourceMap(path) {
  writeFileSync(path, readFileSync(path, 'utf8').replace('"sources":["../', '"sources":["'));
}
