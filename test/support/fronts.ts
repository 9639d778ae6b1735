/** Real servers that operators put before PostgreSQL and Redis, on loopback. */
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { expect } from 'vitest';
import { choosePorts, LOOPBACK } from '../../infra/stack/ports.ts';
import { type Program, REDIS } from '../../infra/stack/programs.ts';
import { provide } from '../../infra/stack/provide.ts';
import { Supervised } from '../../infra/stack/supervised.ts';
import { eventually } from './eventually.ts';

const PGBOUNCER: Program = {
  title: 'PgBouncer',
  executable: 'pgbouncer',
  versionArgument: '--version',
  versionPattern: /PgBouncer (\d+)\./,
  minimumMajor: 1,
  usualDirectories: () => ['/usr/sbin'],
  systemPackages: { 'apt-get': 'pgbouncer', dnf: 'pgbouncer', brew: 'pgbouncer' },
};

/** Runs a program in a folder of its own, which has `files`, each a list of lines. */
async function startProgram(program, files, args, readyWhen) {
  const report = console.error;
  const command = await provide(program, { signal: new AbortController().signal, report });
  const cwd = mkdtempSync(join(tmpdir(), 'weir-front-'));
  chmodSync(cwd, 0o755);
  for (const [name, lines] of Object.entries(files)) writeFileSync(join(cwd, name), `${lines.join('\n')}\n`);
  const spec = { name: program.executable, command, args, cwd, env: { LC_ALL: 'C' }, readyWhen };
  const server = new Supervised(spec, { logDirectory: cwd, report });
  await server.start();
  return { pid: server.pid, stop: () => server.stop().finally(() => rmSync(cwd, { recursive: true })) };
}

/** In transaction mode, with fewer connections than the roles open, so that they really share them. */
export async function startPgBouncer(directUrl) {
  const { port } = await choosePorts(['port'], {});
  const direct = new URL(directUrl);
  const files = {
    users: [`"${direct.username}" "${direct.password}"`],
    'pgbouncer.ini': [
      '[databases]',
      `* = host=${direct.hostname} port=${direct.port}`,
      '[pgbouncer]',
      `listen_addr = ${LOOPBACK}`,
      `listen_port = ${port}`,
      'unix_socket_dir =',
      'auth_type = scram-sha-256',
      'auth_file = users',
      'pool_mode = transaction',
      'default_pool_size = 8',
      // It refuses to run as root.
      process.getuid() === 0 ? 'user = nobody' : '',
    ],
  };
  const { stop } = await startProgram(PGBOUNCER, files, ['pgbouncer.ini'], /process up/);
  return { url: String(Object.assign(new URL(directUrl), { port })), stop };
}

/** A primary, its replica, and a Sentinel that has a password of its own. */
export async function startSentinel() {
  const [name, password, sentinelPassword] = ['Weir-1', 'of-the-servers', 'of-the-sentinel'];
  const ports = await choosePorts(['primary', 'replica', 'sentinel'], {});
  const start = (port, lines, more = [], readyWhen = /Ready to accept connections/) =>
    startProgram(
      REDIS,
      { conf: [`bind ${LOOPBACK}`, `port ${port}`, ...lines] },
      ['conf', ...more],
      readyWhen,
    );
  const common = [`requirepass ${password}`, `masterauth ${password}`, 'repl-diskless-sync-delay 0'];
  const primary = await start(ports.primary, common);
  const replica = await start(ports.replica, [...common, `replicaof ${LOOPBACK} ${ports.primary}`]);
  const open = (port) => new Redis({ host: LOOPBACK, port, password });
  const watcher = open(ports.replica);
  await eventually(async () => expect(await watcher.info()).toContain('master_link_status:up'));
  watcher.disconnect();
  const watching = [
    `requirepass ${sentinelPassword}`,
    `sentinel monitor ${name} ${LOOPBACK} ${ports.primary} 1`,
    `sentinel auth-pass ${name} ${password}`,
    `sentinel down-after-milliseconds ${name} 2000`,
  ];
  const sentinel = await start(ports.sentinel, watching, ['--sentinel'], /\+slave slave/);
  return {
    env: {
      WEIR_REDIS_URL: `redis://:${password}@${name}`,
      WEIR_REDIS_SENTINELS: `${LOOPBACK}:${ports.sentinel}`,
      WEIR_REDIS_SENTINEL_PASSWORD: sentinelPassword,
    },
    ports,
    open,
    primaryPid: primary.pid,
    stop: () => Promise.all([sentinel, replica, primary].map((each) => each.stop())),
  };
}
