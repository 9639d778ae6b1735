import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { sleep } from '../../shared/runtime/retry.ts';
import { tryFileLock } from './files.ts';
import type { Report } from './stack-error.ts';

const LOCK_POLL_MS = 200;
const COMPLETE = '.complete';

export interface SetupContext {
  signal: AbortSignal;
  report: Report;
}

export function userCache(): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'weir');
}

export function isInstalled(directory: string): boolean {
  return existsSync(join(directory, COMPLETE));
}

/** Runs `work` while no other install into `cache` runs, in this process or another. */
export async function withCacheLock(
  cache: string,
  signal: AbortSignal,
  work: () => Promise<void>,
): Promise<void> {
  mkdirSync(cache, { recursive: true });
  for (;;) {
    signal.throwIfAborted();
    const release = tryFileLock(join(cache, 'install.lock'));
    if (release) return work().finally(release);
    await sleep(LOCK_POLL_MS, signal);
  }
}

/**
 * Fills `directory` once. A conda environment cannot be renamed into place, as it records its own
 * path, so a marker written last is what makes an install count.
 */
export async function installOnce(
  directory: string,
  signal: AbortSignal,
  fill: () => Promise<void>,
): Promise<void> {
  if (isInstalled(directory)) return;
  await withCacheLock(dirname(directory), signal, async () => {
    if (isInstalled(directory)) return;
    rmSync(directory, { recursive: true, force: true });
    await fill();
    writeFileSync(join(directory, COMPLETE), '');
  });
}
