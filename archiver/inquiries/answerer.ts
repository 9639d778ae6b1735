/**
 * A process that answers one inquiry at a time. Being a process, it can be measured, it can be stopped at once
 * whatever DuckDB or the core is doing, and its memory then comes back whole.
 */
import { type ChildProcess, execFile, fork } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import type { Level } from 'pino';
import type { ArchiverSettings } from '../../shared/settings.ts';
import type { ArchiverContext } from '../context.ts';
import type { Claim, Outcome } from './queue.ts';

/** It travels over the process's channel, since the settings hold secrets. */
export interface Assignment {
  settings: ArchiverSettings;
  claim: Claim;
  queryMemoryMb: number;
  /** The archiver removes it, so that a process that is killed leaves nothing behind. */
  scratchFolder: string;
}

export type AnswererMessage =
  { type: 'log'; line: { level: Level; msg: string } } | { type: 'done'; outcome: Outcome | undefined };

/** 0 once the process has ended. */
async function residentKibOf(pid: number): Promise<number> {
  const text =
    process.platform === 'linux'
      ? (await readFile(`/proc/${pid}/status`, 'latin1')).match(/^VmRSS:\s*(\d+)/m)?.[1]
      : (await promisify(execFile)('ps', ['-o', 'rss=', '-p', String(pid)])).stdout;
  return Number(text ?? 0);
}

export class Answerer {
  isAlive = true;
  /** As last measured. */
  residentMb = 0;
  readonly #child: ChildProcess;
  readonly #ended: Promise<undefined>;
  #onDone: ((outcome: Outcome | undefined) => void) | undefined;

  constructor({ log, settings }: Pick<ArchiverContext, 'log' | 'settings'>) {
    this.#child = fork(new URL('./answerer-main.js', import.meta.url), {
      serialization: 'advanced',
      // V8 sizes its garbage by this limit, which would otherwise follow the machine's memory.
      execArgv: [`--max-old-space-size=${settings.WEIR_ARCHIVE_MEMORY_MB}`],
    });
    this.#child.on('message', (message: AnswererMessage) => {
      if (message.type === 'done') return this.#onDone?.(message.outcome);
      const { level, msg, ...fields } = message.line;
      log[level](fields, msg);
    });
    this.#child.on('error', (error) => log.warn({ cause: String(error) }, 'an answering process failed'));
    this.#ended = new Promise((resolve) =>
      this.#child.once('close', () => {
        this.isAlive = false;
        this.residentMb = 0;
        this.#onDone?.(undefined);
        resolve(undefined);
      }),
    );
  }

  /** Undefined if the attempt came to nothing, or the process ended first. */
  answer(assignment: Assignment): Promise<Outcome | undefined> {
    if (!this.isAlive) return this.#ended;
    return new Promise((resolve) => {
      this.#onDone = resolve;
      this.#child.send(assignment);
    });
  }

  async measure(): Promise<number> {
    const { pid } = this.#child;
    this.residentMb = this.isAlive && pid ? (await residentKibOf(pid).catch(() => 0)) / 1024 : 0;
    return this.residentMb;
  }

  /** Resolves once it has ended. */
  kill(): Promise<void> {
    this.isAlive = false;
    this.#child.kill('SIGKILL');
    return this.#ended;
  }
}
