import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { writeFile } from 'node:fs/promises';

const BACKGROUND_NICENESS = 10;

export function signalProcess(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has already gone.
  }
}

export interface ProcessGroup {
  leader: ChildProcess;
  /** Resolves with how the leader ended, once the rest of its group has been killed. */
  ended: Promise<string>;
}

/**
 * Starts a program in a process group of its own, so that Ctrl-C reaches only us and we choose the
 * order of stopping. A tiny shell waits on a pipe from us, and sends the group `orphanSignal` if the
 * pipe closes unannounced: even `kill -9` of this process leaves nothing running.
 */
export function spawnGroup(
  command: string,
  args: readonly string[],
  options: SpawnOptions,
  orphanSignal: 'KILL' | 'QUIT' = 'KILL',
): ProcessGroup {
  const leader = spawn(command, args, { ...options, detached: true });
  const { pid } = leader;
  if (pid === undefined) {
    return {
      leader,
      ended: new Promise((resolve) => leader.once('error', (error) => resolve(error.message))),
    };
  }
  const watcher = spawn('/bin/sh', ['-c', `read -r line || kill -s ${orphanSignal} -- -${pid}`], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  watcher.stdin.on('error', () => {});
  const watcherEnded = new Promise((resolve) => watcher.once('exit', resolve).once('error', resolve));
  const ended = new Promise<string>((resolve) => {
    leader.once('exit', (code, signal) => {
      signalProcess(-pid, 'SIGKILL');
      watcher.stdin.end('\n');
      resolve(watcherEnded.then(() => signal ?? `exit code ${code}`));
    });
  });
  return { leader, ended };
}

/** Linux shares the processor among sessions first, so a process's own priority counts for nothing outside its group. */
export function yieldProcessor({ leader }: ProcessGroup): void {
  // The file is missing where the kernel does not do that.
  writeFile(`/proc/${leader.pid}/autogroup`, String(BACKGROUND_NICENESS), { flag: 'r+' }).catch(() => {});
}
