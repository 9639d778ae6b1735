import type { SpawnOptions } from 'node:child_process';
import { createInterface } from 'node:readline';
import { signalProcess, spawnGroup } from './process-group.ts';
import { StackError } from './stack-error.ts';

const TAIL_LINES = 20;

export interface RunOptions extends Pick<SpawnOptions, 'cwd' | 'env' | 'uid' | 'gid'> {
  /** Completes "Could not …". */
  what: string;
  signal: AbortSignal;
  onLine?(line: string): void;
  /** Open files, which the program sees as descriptors 3 and up. */
  descriptors?: readonly number[];
}

/** Runs a set-up step. A failure carries the end of its output; an abort kills it and all it started. */
export async function runToEnd(command: string, args: readonly string[], options: RunOptions): Promise<void> {
  const { what, signal, onLine, descriptors = [], ...spawnOptions } = options;
  signal.throwIfAborted();
  const { leader, ended } = spawnGroup(command, args, {
    ...spawnOptions,
    stdio: ['ignore', 'pipe', 'pipe', ...descriptors],
  });
  const closed = new Promise((resolve) => leader.once('close', resolve));
  const tail: string[] = [];
  for (const input of [leader.stdout, leader.stderr]) {
    if (!input) continue;
    createInterface({ input }).on('line', (line) => {
      if (tail.push(line) > TAIL_LINES) tail.shift();
      onLine?.(line);
    });
  }
  const kill = (): void => {
    if (leader.pid) signalProcess(-leader.pid, 'SIGKILL');
  };
  signal.addEventListener('abort', kill);
  const how = await ended;
  signal.removeEventListener('abort', kill);
  signal.throwIfAborted();
  if (leader.exitCode === 0) return;
  await closed;
  throw new StackError([`Could not ${what} (${how}):`, ...tail].join('\n  '));
}
