import { closeSync, openSync, renameSync, writeFileSync } from 'node:fs';
import { tryLock } from 'fs-native-extensions';

/** Replaces `path` whole, readable by its owner alone. */
export function writePrivateFile(path: string, content: string): void {
  writeFileSync(`${path}.new`, content, { mode: 0o600, flush: true });
  renameSync(`${path}.new`, path);
}

export function writePrivateJson(path: string, value: object): void {
  writePrivateFile(path, `${JSON.stringify(value, null, 2)}\n`);
}

/** Returns what releases the lock, or nothing if it is held. The kernel releases a dead holder's lock. */
export function tryFileLock(path: string): (() => void) | undefined {
  const descriptor = openSync(path, 'a', 0o600);
  if (tryLock(descriptor)) return () => closeSync(descriptor);
  closeSync(descriptor);
  return undefined;
}
