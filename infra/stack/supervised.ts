import type { SpawnOptions } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { backoffMs, sleep } from '../../shared/runtime/retry.ts';
import { LogFile } from './log-file.ts';
import { type ProcessGroup, signalProcess, spawnGroup, yieldProcessor } from './process-group.ts';
import { type Report, StackError } from './stack-error.ts';

const FIRST_START_ATTEMPTS = 3;
const READY_TIMEOUT_MS = 180_000;
const STOP_TIMEOUT_MS = 15_000;
/** A child that ran this long was not crashing in a loop, so its backoff starts over. */
const STEADY_AFTER_MS = 10_000;

export interface ChildSpec extends Pick<SpawnOptions, 'cwd' | 'env' | 'uid' | 'gid'> {
  name: string;
  command: string;
  args: readonly string[];
  /** The line that it logs once it serves, or `ipc` for a role, which sends a message. */
  readyWhen: RegExp | 'ipc';
  /** Open files, which the child sees as descriptors 3 and up. */
  descriptors?: readonly number[];
  /** The other children come first for the processor. */
  isBackground?: boolean;
  stopSignal?: NodeJS.Signals;
  orphanSignal?: 'QUIT';
  /** Clears what an earlier, killed process left in the way. */
  beforeStart?(): Promise<void>;
}

export interface Supervision {
  logDirectory: string;
  report: Report;
  /** Called whenever a child's `pid` changes. */
  onChange?(): void;
}

/** One child process, started again whenever it dies, until `stop`. */
export class Supervised {
  readonly #spec: ChildSpec;
  readonly #supervision: Supervision;
  readonly #log: LogFile;
  readonly #stopping = new AbortController();
  #group: ProcessGroup | undefined;
  #loop: Promise<void> = Promise.resolve();
  #waiting: { resolve(): void; reject(error: unknown): void }[] = [];

  constructor(spec: ChildSpec, supervision: Supervision) {
    this.#spec = spec;
    this.#supervision = supervision;
    this.#log = new LogFile(join(supervision.logDirectory, `${spec.name}.log`));
  }

  get pid(): number | undefined {
    return this.#group?.leader.pid;
  }

  /** Resolves once the child serves. Rejects, with the end of its log, if it cannot start. */
  start(): Promise<void> {
    const ready = this.#nextReady();
    this.#loop = this.#supervise().catch((error) => {
      if (this.#waiting.length === 0 && !this.#stopping.signal.aborted) {
        this.#supervision.report(`${this.#spec.name} cannot be started again: ${error}`);
      }
      for (const { reject } of this.#waiting.splice(0)) reject(error);
    });
    return ready;
  }

  /** Kills the child as a crash would, and resolves once its successor serves. */
  crash(): Promise<void> {
    this.#signal('SIGKILL');
    return this.#nextReady();
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    this.#signal(this.#spec.stopSignal ?? 'SIGTERM');
    const deadline = setTimeout(() => this.#signal('SIGKILL'), STOP_TIMEOUT_MS);
    await this.#loop;
    clearTimeout(deadline);
  }

  #nextReady(): Promise<void> {
    return new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }));
  }

  #signal(signal: NodeJS.Signals): void {
    if (this.pid) signalProcess(this.pid, signal);
  }

  async #supervise(): Promise<never> {
    const { signal } = this.#stopping;
    let hasServed = false;
    for (let failures = 1; ; failures++) {
      await this.#spec.beforeStart?.();
      signal.throwIfAborted();
      const startedAtMs = performance.now();
      const { how, served, timedOut } = await this.#runOnce();
      signal.throwIfAborted();
      hasServed ||= served;
      if (!hasServed && (timedOut || failures === FIRST_START_ATTEMPTS)) {
        throw new StackError(this.#describeFailure(how));
      }
      if (served && performance.now() - startedAtMs > STEADY_AFTER_MS) failures = 1;
      // Powers of two, so that a crash loop stays visible without flooding the terminal.
      if (hasServed && (failures & (failures - 1)) === 0) {
        this.#supervision.report(
          served ? `${this.#spec.name} died (${how}); starting it again` : this.#describeFailure(how),
        );
      }
      await sleep(backoffMs(failures), signal);
    }
  }

  async #runOnce(): Promise<{ how: string; served: boolean; timedOut: boolean }> {
    const { command, args, readyWhen, descriptors = [], orphanSignal, cwd, env, uid, gid } = this.#spec;
    const extra = readyWhen === 'ipc' ? (['ipc'] as const) : descriptors;
    const options: SpawnOptions = { cwd, env, uid, gid, stdio: ['ignore', 'pipe', 'pipe', ...extra] };
    const group = spawnGroup(command, args, options, orphanSignal);
    this.#setGroup(group);

    let served = false;
    let timedOut = false;
    const deadline = setTimeout(() => {
      timedOut = true;
      this.#signal('SIGKILL');
    }, READY_TIMEOUT_MS);
    const onReady = (): void => {
      if (served || this.#group !== group) return;
      served = true;
      if (this.#spec.isBackground) yieldProcessor(group);
      clearTimeout(deadline);
      for (const { resolve } of this.#waiting.splice(0)) resolve();
    };
    group.leader.on('message', onReady);
    for (const input of [group.leader.stdout, group.leader.stderr]) {
      if (!input) continue;
      createInterface({ input }).on('line', (line) => {
        this.#log.append(line);
        if (readyWhen !== 'ipc' && readyWhen.test(line)) onReady();
      });
    }

    const how = await group.ended;
    clearTimeout(deadline);
    this.#setGroup(undefined);
    return { how: timedOut ? `not ready after ${READY_TIMEOUT_MS / 1000} s` : how, served, timedOut };
  }

  #setGroup(group: ProcessGroup | undefined): void {
    this.#group = group;
    this.#supervision.onChange?.();
  }

  #describeFailure(how: string): string {
    const heading = `${this.#spec.name} could not start (${how}). The end of ${this.#log.path}:`;
    return [heading, ...this.#log.tail()].join('\n  ');
  }
}
