/** Measures the thread's time by account: a second thread looks now and then at which one is being billed. */

import { Worker } from 'node:worker_threads';
import type { Logger } from 'pino';
import { BILLED } from '../core/billing.ts';

/** Since the last one. */
export interface Profile {
  /** Of the thread's CPU, as `cpuMs` is. What all subscribers share has no account. */
  cpuMsByAccount: ReadonlyMap<number, number>;
  cpuMs: number;
  busyShare: number;
  memoryBytes: number;
}

/**
 * Each look stands for the time since the one before. Its pauses vary, so that it never keeps step with periodic work,
 * and are long while nothing is billed, so that an idle matcher sleeps. It is source text, as it must load nothing.
 */
const SAMPLER = `
  const { parentPort, workerData: billed } = require('node:worker_threads');
  const [BUSY_PAUSE_MS, IDLE_PAUSE_MS, ROUND_MS, MAX_WEIGHT_MS] = [4, 25, 250, 200];
  const never = new Int32Array(new SharedArrayBuffer(4));
  for (let pauseMs = IDLE_PAUSE_MS, lastMs = performance.now(); ; ) {
    const msByAccount = new Map();
    for (const endMs = lastMs + ROUND_MS; lastMs < endMs; ) {
      Atomics.wait(never, 0, 0, pauseMs * (0.5 + Math.random()));
      const account = Atomics.load(billed, 0);
      const nowMs = performance.now();
      if (account !== 0) msByAccount.set(account, (msByAccount.get(account) ?? 0) + Math.min(nowMs - lastMs, MAX_WEIGHT_MS));
      lastMs = nowMs;
    }
    if (msByAccount.size > 0) parentPort.postMessage(msByAccount);
    pauseMs = msByAccount.size > 0 ? BUSY_PAUSE_MS : IDLE_PAUSE_MS;
  }`;

export class Profiler {
  private readonly sampler: Worker;
  private msByAccount = new Map<number, number>();
  private loopUse = performance.eventLoopUtilization();
  private cpuUse = process.cpuUsage();

  constructor(log: Pick<Logger, 'error'>) {
    this.sampler = new Worker(SAMPLER, { eval: true, workerData: BILLED, execArgv: [], env: {} });
    this.sampler.on('message', (round: Map<number, number>) => {
      for (const [account, ms] of round)
        this.msByAccount.set(account, (this.msByAccount.get(account) ?? 0) + ms);
    });
    this.sampler.on('error', (error) =>
      log.error({ cause: String(error) }, "cannot measure subscribers' CPU"),
    );
    this.sampler.unref();
  }

  take(): Profile {
    const { msByAccount } = this;
    const { active: busyMs, utilization: busyShare } = performance.eventLoopUtilization(this.loopUse);
    const { user, system } = process.cpuUsage(this.cpuUse);
    [this.msByAccount, this.loopUse, this.cpuUse] = [
      new Map(),
      performance.eventLoopUtilization(),
      process.cpuUsage(),
    ];
    // On a crowded machine, the thread spends part of its busy time waiting for a core.
    const cpuMs = Math.min(busyMs, (user + system) / 1000);
    const billedMs = [...msByAccount.values()].reduce((sum, ms) => sum + ms, 0);
    const scale = cpuMs / Math.max(busyMs, billedMs, 1);
    return {
      cpuMsByAccount: new Map([...msByAccount].map(([account, ms]) => [account, scale * ms])),
      cpuMs,
      busyShare: busyShare || 0,
      memoryBytes: process.memoryUsage.rss(),
    };
  }

  async stop(): Promise<void> {
    await this.sampler.terminate();
  }
}
