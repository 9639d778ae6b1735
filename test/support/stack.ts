import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { choosePorts } from '../../infra/stack/ports.ts';
import { readStackFile, readStackSettings, type StackFile } from '../../infra/stack/stack-file.ts';

const ROOT = join(import.meta.dirname, '../..');
/** The built command, for tests that run other subcommands or extra roles. */
export const WEIR_MAIN = join(ROOT, 'dist/infra/cli/main.js');

export interface StackRequest {
  matchers?: number;
  shards?: number;
  hasCity?: boolean;
  /** Added to the environment of `weir up`, and so of every role. */
  env?: Record<string, string>;
  /** Kept after `stop`, unlike the temporary one that is used by default. */
  directory?: string;
  /** Node.js and the command's file, if not this checkout's. */
  command?: [string, string];
  /** It has the machine to itself, so its roles keep their default priorities. */
  isMeasured?: boolean;
}

export interface TestStack {
  directory: string;
  /** Of `weir up` itself. */
  pid: number;
  /** All that it has printed. */
  output(): string;
  /** The current stack.json. */
  info(): StackFile;
  /** Weir's own `WEIR_*` settings. An extra matcher also needs its own `WEIR_STATE_DIR`. */
  env: Record<string, string>;
  /** Signals `weir up`, and resolves with its exit code. */
  stop(signal?: NodeJS.Signals): Promise<number | null>;
}

export async function buildWeir(): Promise<void> {
  await promisify(execFile)(process.execPath, [join(ROOT, 'infra/checkout/setup.mjs')]);
}

/** Runs the real `weir up`, and resolves once it is ready. */
export async function startStack(request: StackRequest = {}): Promise<TestStack> {
  await buildWeir();
  const directory = request.directory ?? mkdtempSync(join(tmpdir(), 'weir-stack-'));
  const args = ['up', '--dir', directory, ...(request.hasCity ? [] : ['--empty'])];
  if (request.matchers) args.push('--matchers', String(request.matchers));
  if (request.shards) args.push('--shards', String(request.shards));
  // Beside other tests' stacks, an archiver that gave way would starve.
  if (!request.isMeasured && !request.command) args.push('--equal-priority');
  // A port of its own: two stacks that start together would both find 8080 free.
  if (!request.env?.WEIR_PORT && !existsSync(join(directory, 'identity.json'))) {
    args.push('--port', String((await choosePorts(['gateway'], {})).gateway));
  }
  const [node, main] = request.command ?? [process.execPath, WEIR_MAIN];
  const up = spawn(node, [main, ...args], {
    env: { ...process.env, ...request.env },
    // The channel closes if this process dies, which stops the stack.
    stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
  });
  const closed = once(up, 'close');

  let output = '';
  await new Promise<void>((resolve, reject) => {
    for (const stream of [up.stdout, up.stderr]) {
      stream?.on('data', (chunk) => {
        output += chunk;
        if (output.includes('Weir is ready')) resolve();
      });
    }
    closed.then(() => reject(new Error(`weir up ended before it was ready:\n${output}`)), reject);
  });

  return {
    directory,
    pid: up.pid as number,
    output: () => output,
    info: () => readStackFile(directory),
    env: { ...request.env, ...readStackSettings(directory) },
    async stop(signal = 'SIGINT') {
      up.kill(signal);
      const [exitCode] = await closed;
      if (!request.directory) rmSync(directory, { recursive: true, force: true });
      return exitCode;
    },
  };
}
