import { execFileSync } from 'node:child_process';
import {
  appendFileSync,
  cpSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { vi } from 'vitest';
import { choosePorts } from '../../infra/stack/ports.ts';
import { signalProcess, spawnGroup } from '../../infra/stack/process-group.ts';
import { readStackSettings } from '../../infra/stack/stack-file.ts';
import { connect } from '../support/live.ts';
import { buildWeir, WEIR_MAIN } from '../support/stack.ts';

export const SHARDS = 8;

/** A matcher process that nothing restarts, so that a test decides when it returns, and on what disk. */
class Matcher {
  /** What it has logged since it last started. */
  lines = [];
  #group;

  constructor(name, directory, env) {
    this.name = name;
    this.disk = join(directory, name);
    this.logFile = join(directory, 'logs', `${name}.log`);
    this.env = { ...process.env, ...env, WEIR_STATE_DIR: this.disk };
  }

  get isRunning() {
    return this.#group !== undefined;
  }

  get pid() {
    return this.#group.leader.pid;
  }

  logged(message) {
    return this.lines.filter(({ msg }) => msg?.includes(message));
  }

  async start() {
    const options = { env: this.env, stdio: ['ignore', 'ignore', 'pipe', 'ipc'] };
    const group = spawnGroup(process.execPath, [WEIR_MAIN, 'matcher'], options);
    const lines = [];
    this.lines = lines;
    this.#group = group;
    createInterface({ input: group.leader.stderr }).on('line', (line) => {
      appendFileSync(this.logFile, `${line}\n`);
      lines.push(line.startsWith('{"') ? JSON.parse(line) : { msg: line });
    });
    await new Promise((resolve, reject) => {
      group.leader.once('message', resolve);
      group.ended.then((how) => {
        this.#group = undefined;
        reject(new Error(`${this.name} ended before it was ready (${how}): ${JSON.stringify(lines.at(-1))}`));
      });
    });
  }

  signal(signal) {
    if (!this.isRunning) throw new Error(`${this.name} died by itself: ${JSON.stringify(this.lines.at(-1))}`);
    this.#group.leader.kill(signal);
  }

  /** Resolves with how it ended. */
  end(signal) {
    this.signal(signal);
    return this.#group.ended;
  }

  wipeDisk() {
    rmSync(this.disk, { recursive: true, force: true });
  }

  /** Flips a run of bytes in the middle of each of RocksDB's files that `pattern` names. */
  corruptDisk(pattern = /\.(sst|log)$|MANIFEST/) {
    for (const name of readdirSync(this.disk, { recursive: true }).filter((each) => pattern.test(each))) {
      const bytes = readFileSync(join(this.disk, name));
      const middle = bytes.length >> 1;
      for (let i = middle; i < Math.min(bytes.length, middle + 16); i++) bytes[i] ^= 0xff;
      writeFileSync(join(this.disk, name), bytes);
    }
  }
}

/** For after a failure, as stopping removes the originals. */
export function keepLogs(directory) {
  const kept = mkdtempSync(join(tmpdir(), 'weir-logs-'));
  cpSync(join(directory, 'logs'), kept, { recursive: true });
  console.error(`The logs are in ${kept}`);
}

/** What `weir up` runs, but for the matchers, which are the test's own. `settings` reach every role. */
export async function startCluster(settings = {}) {
  await buildWeir();
  for (const [name, value] of Object.entries(settings)) vi.stubEnv(name, String(value));
  // The built module, since it runs the roles from the command beside it.
  const { startStack } = await import(pathToFileURL(join(WEIR_MAIN, '../../stack/stack.js')).href);
  const directory = mkdtempSync(join(tmpdir(), 'weir-cluster-'));
  const stack = await startStack({
    directory,
    matchers: 0,
    shards: SHARDS,
    port: (await choosePorts(['gateway'], {})).gateway,
    signal: new AbortController().signal,
    report: (line) => appendFileSync(join(directory, 'up.log'), `${line}\n`),
  });
  const env = readStackSettings(directory);
  const weir = await connect({ info: stack.describe });
  const matchers = [];
  const pidOf = (name) => stack.describe().pids[name][0];

  return {
    directory,
    env,
    weir,
    matchers,
    pidOf,

    async addMatcher(ownSettings = {}) {
      const matcher = new Matcher(`matcher-${matchers.length + 1}`, directory, { ...env, ...ownSettings });
      matchers.push(matcher);
      await matcher.start();
      return matcher;
    },

    /** Stops a server or role where it stands, with its children. Returns what lets them go on. */
    freeze(name) {
      const pid = pidOf(name);
      process.kill(pid, 'SIGSTOP');
      const family = String(execFileSync('ps', ['-A', '-o', 'pid=,ppid=']))
        .trim()
        .split('\n')
        .map((line) => line.trim().split(/\s+/).map(Number))
        .flatMap(([each, parent]) => (each === pid || parent === pid ? each : []));
      for (const each of family) signalProcess(each, 'SIGSTOP');
      return () => {
        for (const each of family) signalProcess(each, 'SIGCONT');
      };
    },

    async stop() {
      await weir.close();
      await Promise.all(matchers.filter(({ isRunning }) => isRunning).map((each) => each.end('SIGKILL')));
      await stack.stop();
      rmSync(directory, { recursive: true, force: true });
      vi.unstubAllEnvs();
    },
  };
}
