import { setImmediate as settle } from 'node:timers/promises';
import { seeded } from '../support/seeded.ts';

/**
 * Virtual time. Every step is one timer's callback and the promise jobs that follow it, so whatever a step
 * schedules belongs to the same process. Freezing or killing a process is then just withholding its timers.
 */
export class World {
  nowMs = 1_800_000_000_000;
  /** The process whose code is running; null for the servers and the script. */
  current = null;
  /** Latest first, so that the next is popped. Ties run in the order scheduled. */
  #timers = [];

  constructor(seed) {
    this.random = seeded(seed);
  }

  after(delayMs, process, run) {
    const timer = { dueMs: this.nowMs + Math.max(0, Math.ceil(delayMs)), process, run };
    let at = this.#timers.length;
    while (at > 0 && this.#timers[at - 1].dueMs <= timer.dueMs) at--;
    this.#timers.splice(at, 0, timer);
    return timer;
  }

  sleep(delayMs) {
    return new Promise((resolve) => this.after(delayMs, null, resolve));
  }

  async until(what, holds, timeoutMs = 300_000) {
    for (const deadlineMs = this.nowMs + timeoutMs; !holds(); await this.sleep(250)) {
      if (this.nowMs > deadlineMs) throw new Error(`waited ${timeoutMs / 1000} virtual seconds for ${what}`);
    }
  }

  /** Runs `script` to its end, with the global clock and timers replaced. */
  async run(script) {
    const real = { setTimeout, clearTimeout, now: Date.now };
    globalThis.setTimeout = (run, delayMs) => this.after(delayMs, this.current, run);
    globalThis.clearTimeout = (timer) => {
      if (timer) timer.run = null;
    };
    Date.now = () => this.nowMs;
    try {
      let isOver = false;
      const outcome = script().finally(() => {
        isOver = true;
      });
      outcome.catch(() => {});
      for (await settle(); !isOver; ) if (this.#step()) await settle();
      return await outcome;
    } finally {
      Object.assign(globalThis, { setTimeout: real.setTimeout, clearTimeout: real.clearTimeout });
      Date.now = real.now;
    }
  }

  /** Returns whether anything ran that may have left promise jobs behind. */
  #step() {
    const timer = this.#timers.pop();
    const { process, run } = timer;
    if (run === null || process?.isDead) return false;
    this.nowMs = timer.dueMs;
    if (process?.frozenUntilMs > this.nowMs) {
      this.after(process.frozenUntilMs - this.nowMs + this.random.below(20), process, () => timer.run?.());
      return false;
    }
    this.current = process;
    run();
    return true;
  }
}
