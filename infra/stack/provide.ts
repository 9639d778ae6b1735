import { existsSync, realpathSync } from 'node:fs';
import { delimiter, dirname, isAbsolute, join } from 'node:path';
import { execa } from 'execa';
import { installOnce, isInstalled, type SetupContext, userCache, withCacheLock } from './cache.ts';
import type { PackageManager, Program } from './programs.ts';
import { runToEnd } from './run-to-end.ts';
import { StackError } from './stack-error.ts';

/** Root's own cache is closed to the account that PostgreSQL runs as. */
const SHARED_CACHE = '/var/cache/weir';
const PROGRESS_EVERY_MS = 5000;

export interface Account {
  uid: number;
  gid: number;
}

export interface Need extends SetupContext {
  /** Who will run the program, if not this user. */
  account?: Account;
  /** The only major version that will do. */
  major?: number;
  env?: NodeJS.ProcessEnv;
}

/** The path of a program that works here, installed first if there is none. */
export async function provide(program: Program, need: Need): Promise<string> {
  const found = await find(program, need);
  if (found) return found;

  const wanted = need.major
    ? `${program.title} ${need.major}`
    : `${program.title} ${program.minimumMajor} or later`;
  const failures: string[] = [];
  for (const install of [installWithConda, installWithSystem]) {
    await install(program, need).catch((error: Error) => failures.push(error.message));
    need.signal.throwIfAborted();
    const installed = await find(program, need);
    if (installed) return installed;
  }
  const advice = `Weir needs ${wanted}. Install it, then start again:\n  ${installLine(program, need)}`;
  throw new StackError([...failures, advice].join('\n'));
}

/** Runs a long download, saying now and then that it is still going. */
export async function withProgress(
  what: string,
  context: SetupContext,
  work: () => Promise<void>,
): Promise<void> {
  const startedAtMs = performance.now();
  const elapsed = (): string => `${Math.round((performance.now() - startedAtMs) / 1000)} s`;
  context.report(`${what} ...`);
  const ticker = setInterval(() => context.report(`${what} ... ${elapsed()}`), PROGRESS_EVERY_MS);
  await work().finally(() => clearInterval(ticker));
  context.report(`${what}: done in ${elapsed()}`);
}

function pathDirectories(): string[] {
  return (process.env.PATH ?? '').split(delimiter).filter((directory) => isAbsolute(directory));
}

function onPath(executable: string): string | undefined {
  return pathDirectories()
    .map((directory) => join(directory, executable))
    .find((path) => existsSync(path));
}

function cachePrefix(program: Program, { account, major }: Pick<Need, 'account' | 'major'>): string {
  return join(account ? SHARED_CACHE : userCache(), `${program.executable}${major ?? ''}`);
}

function condaSpec(program: Program, { major }: Need): string {
  return `${program.condaPackage}${major ? `=${major}` : `>=${program.minimumMajor}`}`;
}

async function find(program: Program, need: Need): Promise<string | undefined> {
  const cached = [cachePrefix(program, need), cachePrefix(program, { account: need.account })]
    .filter(isInstalled)
    .map((prefix) => join(prefix, 'bin'));
  for (const directory of [...pathDirectories(), ...program.usualDirectories(), ...cached]) {
    const path = join(directory, program.executable);
    if (!existsSync(path)) continue;
    if (program.companions?.some((name) => !existsSync(beside(path, name)))) continue;
    const options = { ...need.account, env: need.env, cwd: '/', all: true, reject: false } as const;
    const { all } = await execa(path, [program.versionArgument], options);
    const major = Number(program.versionPattern.exec(all ?? '')?.[1]);
    if (need.major ? major === need.major : major >= program.minimumMajor) return path;
  }
  return undefined;
}

/** Another executable of the same installation. */
export function beside(path: string, executable: string): string {
  return join(dirname(realpathSync(path)), executable);
}

async function installWithConda(program: Program, need: Need): Promise<void> {
  // A shell set up for conda has a function of that name, and the program's path in a variable.
  const conda =
    ['micromamba', 'mamba', 'conda'].map(onPath).find(Boolean) ??
    process.env.MAMBA_EXE ??
    process.env.CONDA_EXE;
  if (!conda || !program.condaPackage) return;
  const { signal } = need;
  const prefix = cachePrefix(program, need);
  const what = `install ${program.title} from conda-forge`;
  const args = ['create', '--yes', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
  await installOnce(prefix, signal, () =>
    withProgress(`Installing ${program.title} from conda-forge into ${prefix}`, need, async () => {
      await runToEnd(conda, [...args, condaSpec(program, need)], { what, signal });
      if (need.account) await runToEnd('chmod', ['-R', 'a+rX', SHARED_CACHE], { what, signal });
    }),
  );
}

function packageManager(): PackageManager | undefined {
  return (['apt-get', 'dnf', 'brew'] as const).find(onPath);
}

/** Only where it needs no password: as root, or with Homebrew, which refuses root. It offers no choice of version. */
async function installWithSystem(program: Program, need: Need): Promise<void> {
  const manager = packageManager();
  if (!manager || need.major || (manager === 'brew') === (process.getuid?.() === 0)) return;
  const options = {
    what: `install ${program.title} with ${manager}`,
    signal: need.signal,
    env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' },
  };
  await withCacheLock(userCache(), need.signal, () =>
    withProgress(`Installing ${program.title} with ${manager}`, need, async () => {
      if (manager === 'apt-get') await runToEnd(manager, ['update'], options);
      await runToEnd(manager, installArguments(manager, program), options);
    }),
  );
}

function installArguments(manager: PackageManager, program: Program): string[] {
  return ['install', ...(manager === 'brew' ? [] : ['-y']), program.systemPackages[manager]];
}

function installLine(program: Program, need: Need): string {
  const manager = packageManager();
  if (!manager || need.major) return `micromamba install --channel conda-forge '${condaSpec(program, need)}'`;
  const sudo = manager === 'brew' || process.getuid?.() === 0 ? [] : ['sudo'];
  return [...sudo, manager, ...installArguments(manager, program)].join(' ');
}
