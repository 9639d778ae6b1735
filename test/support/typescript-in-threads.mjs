// Vitest compiles what a test imports, but not what a worker thread does. This is loaded first in every thread.
import { readFile } from 'node:fs/promises';
import { register } from 'node:module';
import { fileURLToPath } from 'node:url';
import { isMainThread } from 'node:worker_threads';

// Node loads this file once more, for its hook.
if (!isMainThread && !import.meta.url.endsWith('?hook')) register(`${import.meta.url}?hook`);

export async function load(url, context, nextLoad) {
  if (!url.endsWith('.ts')) return nextLoad(url, context);
  // Vite's compiler, without the time that all of Vite takes to load.
  const { transformSync } = await import('rolldown/utils');
  const path = fileURLToPath(url);
  return {
    format: 'module',
    source: transformSync(path, await readFile(path, 'utf8')).code,
    shortCircuit: true,
  };
}
