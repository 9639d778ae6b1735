import { mkdir, mkdtemp, readdir, rm, stat, utimes } from 'node:fs/promises';
import { join } from 'node:path';

const PREFIX = 'weir-scratch-';
const TOUCH_INTERVAL_MS = 60_000;
const ABANDONED_AFTER_MS = 600_000;

/** Lends a private folder in `parent`. It is touched while in use, which tells it from one whose process died. */
export async function withScratch<T>(parent: string, use: (folder: string) => Promise<T>): Promise<T> {
  await mkdir(parent, { recursive: true });
  const folder = await mkdtemp(join(parent, PREFIX));
  const touching = setInterval(
    () => utimes(folder, new Date(), new Date()).catch(() => {}),
    TOUCH_INTERVAL_MS,
  );
  try {
    return await use(folder);
  } finally {
    clearInterval(touching);
    await rm(folder, { recursive: true, force: true });
  }
}

export async function removeAbandonedScratch(parent: string): Promise<void> {
  await mkdir(parent, { recursive: true });
  for (const name of (await readdir(parent)).filter((each) => each.startsWith(PREFIX))) {
    const entry = await stat(join(parent, name)).catch(() => undefined);
    if (!entry || entry.uid !== process.getuid?.() || entry.mtimeMs > Date.now() - ABANDONED_AFTER_MS)
      continue;
    await rm(join(parent, name), { recursive: true, force: true });
  }
}
