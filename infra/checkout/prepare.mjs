// Plain JavaScript with no dependencies, as this is what installs and compiles everything else.
import { spawn } from 'node:child_process';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { build, isBuilt } from './build.mjs';
import { withLock } from './lock.mjs';

export const ROOT = resolve(import.meta.dirname, '../..');
/** Outlives an interrupted install, whose packages may look complete and not be. */
const INSTALLING = join(ROOT, 'dist/.installing');

/** Installs and builds whatever is out of date, speaking only on stderr. Exits if it cannot. */
export async function prepareCheckout() {
  try {
    if (isInstalled() && isBuilt(ROOT)) return;
    await withLock(join(ROOT, 'dist/.lock'), async () => {
      if (!isInstalled()) await install();
      if (!isBuilt(ROOT)) await build(ROOT, run);
    });
  } catch (error) {
    console.error(`Could not set up the checkout: ${error.message}`);
    process.exit(1);
  }
}

/** For npm's own hook, by when npm has installed the dependencies. */
export function buildCheckout() {
  return withLock(join(ROOT, 'dist/.lock'), async () => {
    if (!isBuilt(ROOT)) await build(ROOT, run);
  });
}

/** @returns {boolean} whether each package that the lock file requires is there, at its version */
function isInstalled() {
  const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));
  const { packages } = readJson(join(ROOT, 'package-lock.json'));
  try {
    return (
      !existsSync(INSTALLING) &&
      Object.entries(packages).every(([path, { version, optional }]) => {
        const manifest = join(ROOT, path, 'package.json');
        return path === '' || (optional && !existsSync(manifest)) || readJson(manifest).version === version;
      })
    );
  } catch {
    return false;
  }
}

async function install() {
  console.error('Installing dependencies ...');
  writeFileSync(INSTALLING, '');
  process.env.WEIR_IS_INSTALLING = 'yes';
  await run('npm', ['ci', '--include=dev', '--no-audit', '--no-fund', '--loglevel=error']);
  rmSync(INSTALLING);
}

/**
 * @param {string} command
 * @param {string[]} args
 * @returns {Promise<void>}
 */
function run(command, args) {
  return new Promise((done, fail) => {
    spawn(command, args, { cwd: ROOT, stdio: ['ignore', process.stderr, process.stderr] })
      .once('error', fail)
      .once('exit', (code) => (code === 0 ? done() : fail(new Error(`${command} ${args.join(' ')} failed`))));
  });
}
