import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';

const ROOT = join(import.meta.dirname, '../..');
/** Version 0.1.0. */
const RELEASE_COMMIT = '25fa02c';

/** A built checkout of the last release: the one in `WEIR_RELEASE`, or else one made from git, and kept for the next run. */
export async function buildRelease() {
  const folder = process.env.WEIR_RELEASE ?? join(tmpdir(), `weir-release-${RELEASE_COMMIT}`);
  if (!existsSync(folder)) {
    const unpacking = `${folder}.part`;
    rmSync(unpacking, { recursive: true, force: true });
    mkdirSync(unpacking, { recursive: true });
    await execa('git', ['archive', RELEASE_COMMIT], { cwd: ROOT, buffer: false }).pipe('tar', [
      '-x',
      '-C',
      unpacking,
    ]);
    renameSync(unpacking, folder);
  }
  await execa(process.execPath, [join(folder, 'infra/checkout/setup.mjs')], { stderr: 'inherit' });
  return { folder, main: join(folder, 'dist/infra/cli/main.js') };
}
