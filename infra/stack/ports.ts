import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';

export const LOOPBACK = '127.0.0.1';

// Below the range given to outgoing connections, one of which could take a restarting server's port.
const FIRST_PORT = 15_000;
const LAST_PORT = 32_000;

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
    let port: number = preferred[name] ?? randomInt(FIRST_PORT, LAST_PORT);
    while (chosen.has(port) || !(await isFree(port))) port = randomInt(FIRST_PORT, LAST_PORT);
    chosen.set(port, name);
  }
  return Object.fromEntries([...chosen].map(([port, name]) => [name, port])) as Record<Name, number>;
}
