import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { readIdentity, settleIdentity } from './identity.ts';
import { choosePorts } from './ports.ts';
import { readStackFile, readStackSettings } from './stack-file.ts';

const GOLDEN = join(import.meta.dirname, '../../test/golden/local-stack');
let directory = '';

beforeEach(() => {
  directory = mkdtempSync(join(tmpdir(), 'weir-identity-'));
  return () => rmSync(directory, { recursive: true });
});

async function occupy(port) {
  const server = createServer().listen(port, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
}

test('the next start keeps secrets, shards and ports, but for a port that was taken', async () => {
  const { gateway } = await choosePorts(['gateway'], {});
  const first = await settleIdentity(directory, { shards: 3, port: gateway });
  await occupy(first.ports.redis);
  const second = await settleIdentity(directory);
  expect(second.ports.redis).not.toBe(first.ports.redis);
  expect(second).toEqual({ ...first, ports: { ...first.ports, redis: second.ports.redis } });
});

test('another shard count, or a port that was asked for and is taken, is refused', async () => {
  const { ports } = await settleIdentity(directory, { shards: 3 });
  await expect(settleIdentity(directory, { shards: 4 })).rejects.toThrow('set up with 3 shards');
  await occupy(ports.redis);
  await expect(settleIdentity(directory, { port: ports.redis })).rejects.toThrow(`port ${ports.redis}`);
});

test("someone else's postgres folder is not taken over", async () => {
  mkdirSync(join(directory, 'postgres'));
  await expect(settleIdentity(directory)).rejects.toThrow('holds "postgres" but no identity.json');
});

test('the golden files are read', () => {
  expect(readIdentity(join(GOLDEN, 'identity.json')).ports.kafka).toBe(19092);
  expect(readStackFile(GOLDEN).pids.matcher).toEqual([5, 6]);
  expect(readStackSettings(GOLDEN)).toEqual({ WEIR_KAFKA_BROKERS: '127.0.0.1:19092' });
});

test('files from a newer version are refused', async () => {
  for (const name of ['identity.json', 'stack.json']) writeFileSync(join(directory, name), '{"version":3}');
  await expect(settleIdentity(directory)).rejects.toThrow('upgrade Weir');
  expect(() => readStackFile(directory)).toThrow('newer version');
});
