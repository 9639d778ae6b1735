import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { choosePorts, LOOPBACK } from './ports.ts';

const NAMES = Array.from({ length: 1000 }, (_, index) => `server${index}`);

test('two stacks never choose one port, though neither listens yet', async () => {
  // A second copy of the module shares nothing with the first but the lock files, as another process would.
  const other = await import('./ports.ts?other');
  const chosen = [await choosePorts(NAMES, {}), await other.choosePorts(NAMES, {})];
  expect(new Set(chosen.flatMap(Object.values)).size).toBe(2 * NAMES.length);
});

test('a preferred port is kept only while it is free', async () => {
  const { gateway } = await choosePorts(['gateway'], {});
  expect(await choosePorts(['gateway'], { gateway })).toEqual({ gateway });
  const server = createServer().listen(gateway, LOOPBACK);
  onTestFinished(() => server.close());
  await once(server, 'listening');
  expect(await choosePorts(['gateway'], { gateway })).not.toEqual({ gateway });
});
