/** The image's libraries, without Docker: a bare Debian, as under Node's slim image, with what the Dockerfile adds. */

import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import type { Program } from '../../infra/stack/programs.ts';
import { provide } from '../../infra/stack/provide.ts';

const ROOT = join(import.meta.dirname, '../..');
/** Packages bring builds for other systems too. */
const OF_OTHER_SYSTEMS = new RegExp(`musl|(android|darwin|ios|win32)-|linux-(?!${process.arch}\\b)`);

const DEBOOTSTRAP: Program = {
  title: 'debootstrap',
  executable: 'debootstrap',
  versionArgument: '--version',
  versionPattern: /debootstrap (\d+)\./,
  minimumMajor: 1,
  usualDirectories: () => ['/usr/sbin'],
  systemPackages: { 'apt-get': 'debootstrap', dnf: 'debootstrap', brew: 'debootstrap' },
};

async function nativeFiles() {
  const { stdout } = await execa('npm', ['ls', '--omit=dev', '--all', '--parseable'], { cwd: ROOT });
  const [, ...packages] = stdout.split('\n');
  const files = packages.flatMap((folder) =>
    readdirSync(folder, { recursive: true }).map((file) => relative(ROOT, join(folder, file))),
  );
  return [...new Set(files)].filter((file) => /\.(node|so)$/.test(file) && !OF_OTHER_SYSTEMS.test(file));
}

test('the image has every library that a native module needs', async ({ skip }) => {
  skip(process.getuid() !== 0, 'debootstrap and chroot need root');
  const dockerfile = readFileSync(join(ROOT, 'infra/deploy/Dockerfile'), 'utf8');
  const [, release, lastStage] = /^FROM node:\d+-(\w+)-slim\n(.*)/ms.exec(dockerfile);
  const added = /--no-install-recommends (.+?) &&/.exec(lastStage)?.[1].split(' ') ?? [];
  const image = mkdtempSync(join(tmpdir(), 'weir-image-'));
  onTestFinished(() => rmSync(image, { recursive: true }));
  const debootstrap = await provide(DEBOOTSTRAP, {
    signal: new AbortController().signal,
    report: console.error,
  });
  await execa(debootstrap, [
    '--variant=minbase',
    ...added.map((name) => `--include=${name}`),
    release,
    image,
  ]);

  const files = await nativeFiles();
  expect(files).toContainEqual(expect.stringContaining('rocksdb'));
  for (const file of files) cpSync(join(ROOT, file), join(image, file));
  const { all } = await execa('chroot', [image, 'ldd', ...files.map((file) => `/${file}`)], { all: true });
  expect(all.split('\n').filter((line) => line.includes('not found'))).toEqual([]);
});
