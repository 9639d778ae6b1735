import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeEach, expect, test, vi } from 'vitest';
import { REDIS } from './programs.ts';
import { provide } from './provide.ts';

const need = { signal: new AbortController().signal, report() {} };
let home = '';

beforeEach(() => {
  home = mkdtempSync(join(tmpdir(), 'weir-provide-'));
  mkdirSync(join(home, 'bin'));
  vi.stubEnv('PATH', join(home, 'bin'));
  vi.stubEnv('XDG_CACHE_HOME', home);
  vi.stubEnv('MAMBA_EXE', undefined);
  vi.stubEnv('CONDA_EXE', undefined);
  return () => {
    vi.unstubAllEnvs();
    vi.restoreAllMocks();
    rmSync(home, { recursive: true });
  };
});

function script(path, body) {
  writeFileSync(join(home, path), `#!/bin/sh\nPATH=/usr/bin:/bin\n${body}\n`, { mode: 0o755 });
}

function conda(ending = '') {
  script('packaged', 'echo Redis server v=8.0.0');
  script(
    'bin/micromamba',
    `echo "$*" >> "${home}/calls"; mkdir -p "$4/bin"; cp "${home}/packaged" "$4/bin/redis-server"; ${ending}`,
  );
}

const calls = () => readFileSync(join(home, 'calls'), 'utf8').trim().split('\n');

test('a program on the PATH is used, unless it is too old', async () => {
  conda();
  script('bin/redis-server', 'echo Redis server v=7.0.15');
  expect(await provide(REDIS, need)).toBe(join(home, 'bin/redis-server'));
  script('bin/redis-server', 'echo Redis server v=4.0.9');
  expect(await provide(REDIS, need)).toBe(join(home, 'weir/redis-server/bin/redis-server'));
});

test('two starts at once install once, from conda-forge alone', async () => {
  conda();
  const [first, second] = await Promise.all([provide(REDIS, need), provide(REDIS, need)]);
  expect(second).toBe(first);
  expect(calls()).toEqual([
    expect.stringContaining('--override-channels --channel conda-forge redis-server>=6'),
  ]);
});

test('an install that failed halfway is reported, never used, and done again', async () => {
  conda('echo connection reset; exit 1');
  await expect(provide(REDIS, need)).rejects.toThrow('connection reset');
  conda();
  await provide(REDIS, need);
  expect(calls()).toHaveLength(2);
});

test("without conda, root uses the system's package manager, and others get the line to run", async () => {
  script('packaged', 'echo Redis server v=7.0.15');
  script('bin/apt-get', `echo "$*" >> "${home}/calls"; cp "${home}/packaged" "${home}/bin/redis-server"`);
  const uid = vi.spyOn(process, 'getuid').mockReturnValue(1000);
  await expect(provide(REDIS, need)).rejects.toThrow('\n  sudo apt-get install -y redis-server');
  uid.mockReturnValue(0);
  expect(await provide(REDIS, need)).toBe(join(home, 'bin/redis-server'));
  expect(calls()).toEqual(['update', 'install -y redis-server']);
});
