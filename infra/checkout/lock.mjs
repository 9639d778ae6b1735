import { mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const RENEW_EVERY_MS = 1000;
const STALE_AFTER_MS = 60_000;

/**
 * Runs `work` in one process at a time. Each contender writes a claim and then looks for others, so of
 * two at least one sees the other and backs off. A dead process's claim is passed over, never fought for.
 *
 * @param {string} directory
 * @param {() => Promise<void>} work
 */
export async function withLock(directory, work) {
  mkdirSync(directory, { recursive: true });
  const mine = String(process.pid);
  const claim = () => writeFileSync(join(directory, mine), mine);
  const withdraw = () => rmSync(join(directory, mine), { force: true });

  claim();
  while (readdirSync(directory).some((name) => name !== mine && isLive(directory, name))) {
    withdraw();
    await sleep(50 + Math.random() * 100);
    claim();
  }
  const renewal = setInterval(claim, RENEW_EVERY_MS);
  try {
    await work();
  } finally {
    clearInterval(renewal);
    withdraw();
  }
}

/** Age counts too, since a dead holder's pid may be in use again. */
function isLive(directory, name) {
  try {
    if (Date.now() - statSync(join(directory, name)).mtimeMs > STALE_AFTER_MS) return false;
    return process.kill(Number(name), 0);
  } catch (error) {
    return error.code === 'EPERM';
  }
}
