import { randomInt } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { userCache } from './cache.ts';
import { tryFileLock } from './files.ts';
import { StackError } from './stack-error.ts';

export const LOOPBACK = '127.0.0.1';

// Below the range given to outgoing connections, one of which could take a restarting server's port.
const FIRST_PORT = 15_000;
const PORTS_A_BLOCK = 50;
const BLOCK_COUNT = 340;

/**
 * A chosen port stays free for seconds, until its server has started. So that no other stack chooses it meanwhile,
 * a process takes its ports from blocks that it keeps locked for as long as it lives.
 */
function* ownPorts(): Generator<number, never> {
  const folder = join(userCache(), 'ports');
  mkdirSync(folder, { recursive: true });
  const start = randomInt(BLOCK_COUNT);
  for (let block = start; block < start + BLOCK_COUNT; block++) {
    const first = FIRST_PORT + PORTS_A_BLOCK * (block % BLOCK_COUNT);
    if (!tryFileLock(join(folder, `${first}.lock`))) continue;
    for (let port = first; port < first + PORTS_A_BLOCK; port++) yield port;
  }
  throw new StackError('There is no free port for a server.');
}

const candidates = ownPorts();

export function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer();
    server.once('error', () => resolve(false));
    server.listen(port, LOOPBACK, () => server.close(() => resolve(true)));
  });
}

/** Gives each name a free port of its own: the preferred one where possible. */
export async function choosePorts<Name extends string>(
  names: readonly Name[],
  preferred: Partial<Record<Name, number>>,
): Promise<Record<Name, number>> {
  const chosen = new Map<number, Name>();
  for (const name of names) {
    let port: number = preferred[name] ?? candidates.next().value;
    while (chosen.has(port) || !(await isFree(port))) port = candidates.next().value;
    chosen.set(port, name);
  }
  return Object.fromEntries([...chosen].map(([port, name]) => [name, port])) as Record<Name, number>;
}
