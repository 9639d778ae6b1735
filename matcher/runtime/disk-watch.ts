/**
 * Decides whether this matcher's disk can hold shards:
 *
 *     sound ── a probe fails, or one shard's copy keeps failing ──▶ faulty
 *     sound ◀── probes have passed for the whole of a wait, and there is more room than it ran out of ── faulty
 *
 * Only the disk's own errors count. What would fail on any matcher, such as Kafka or an entry of a log, never gets here.
 * Coming back moves shards, so the wait doubles each time that the fault returns soon after.
 */

import type { Logger } from 'pino';
import { Condition } from '../../shared/runtime/condition.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import type { LocalCopies, LocalCopy } from './local-copy.ts';
import type { StateDisk } from './state-disk.ts';

const PROBE_INTERVAL_MS = 2000;
const PROBE_TIMEOUT_MS = 30_000;
/** The small probe runs all the time. The large one is for a disk that has yet to prove itself. */
const SMALL_PROBE_BYTES = 4096;
const LARGE_PROBE_BYTES = 2 ** 20;
/** A corrupt copy fails once in use and once in restoring. A third failure is that of a new copy. */
const FAILURES_OF_A_FAULT = 3;
const FAILURES_SPAN_MS = 60_000;
const FIRST_WAIT_MS = 4000;
const LONGEST_WAIT_MS = 600_000;
/** Copies grow, and RocksDB needs room to compact them. */
const roomFor = (usedBytes: number): number => 1.25 * usedBytes + LARGE_PROBE_BYTES;

export interface DiskHealth {
  /** Why the disk cannot hold shards; undefined while it can. */
  readonly fault: string | undefined;
  readonly changed: Condition;
}

export class DiskWatch implements DiskHealth {
  fault: string | undefined = undefined;
  readonly changed = new Condition();
  private readonly disk: StateDisk;
  private readonly log: Pick<Logger, 'error' | 'info'>;
  /** By shard name: when its copy last failed. */
  private readonly failures = new Map<string, number[]>();
  private failedAtMs = -Infinity;
  private mendedAtMs = -Infinity;
  private waitMs = FIRST_WAIT_MS;
  /** What the copies took up when the disk was last full, and when that was. */
  private outOfRoom = { usedBytes: 0, atMs: -Infinity };
  private isProven = false;

  constructor(disk: StateDisk, log: Pick<Logger, 'error' | 'info'>) {
    this.disk = disk;
    this.log = log;
  }

  /** The same copies, with their failures noted. */
  watch(copies: LocalCopies): LocalCopies {
    return {
      open: async (name): Promise<LocalCopy> => {
        const fail = (error: unknown): Promise<never> => this.noteCopyFailure(name, error);
        const copy = await copies.open(name).catch(fail);
        return {
          get: (key) => copy.get(key).catch(fail),
          async *entries() {
            try {
              yield* copy.entries();
            } catch (error) {
              await fail(error);
            }
          },
          write: (writes) => copy.write(writes).catch(fail),
          close: () => copy.close(),
        };
      },
      destroy: (name) => copies.destroy(name).catch((error: unknown) => this.noteCopyFailure(name, error)),
    };
  }

  async run(signal: AbortSignal): Promise<void> {
    for (await sleep(PROBE_INTERVAL_MS, signal); !signal.aborted; await sleep(PROBE_INTERVAL_MS, signal))
      await this.look(signal);
  }

  /** It waits for a probe that hangs, as another would only take up one more of Node's few threads. */
  async look(signal: AbortSignal): Promise<void> {
    const ended = new Condition();
    let hasEnded = false;
    void this.probe().then(() => {
      hasEnded = true;
      ended.notify();
    });
    while (!(await ended.until(() => hasEnded, signal, PROBE_TIMEOUT_MS)) && !signal.aborted)
      this.noteFault(`it has not answered for ${PROBE_TIMEOUT_MS / 1000} s`);
  }

  private async probe(): Promise<void> {
    try {
      await this.disk.probe(this.isProven ? SMALL_PROBE_BYTES : LARGE_PROBE_BYTES);
      if (this.fault === undefined) this.isProven = true;
      else if ((await this.hasRoom()) && Date.now() - this.failedAtMs >= this.waitMs) this.mend();
    } catch (error) {
      this.noteFault(await this.diagnose(error));
    }
  }

  /** Discarding a copy frees just enough for a probe. Its next share may be smaller, so in the end it tries anyway. */
  private async hasRoom(): Promise<boolean> {
    const { usedBytes, atMs } = this.outOfRoom;
    if (Date.now() - atMs >= LONGEST_WAIT_MS) return true;
    return (await this.disk.freeBytes()) + (await this.disk.usedBytes()) >= roomFor(usedBytes);
  }

  private async noteCopyFailure(name: string, error: unknown): Promise<never> {
    const nowMs = Date.now();
    const recent = [...(this.failures.get(name) ?? []), nowMs]
      .filter((atMs) => nowMs - atMs < FAILURES_SPAN_MS)
      .slice(-FAILURES_OF_A_FAULT);
    this.failures.set(name, recent);
    const cause = await this.diagnose(error);
    if (recent.length === FAILURES_OF_A_FAULT) this.noteFault(cause);
    throw error;
  }

  /** Returns the cause of a failure. RocksDB does not say when that is a full disk, so the room is measured. */
  private async diagnose(error: unknown): Promise<string> {
    const cause = error instanceof Error ? error.message : String(error);
    const room = await Promise.all([this.disk.usedBytes(), this.disk.freeBytes()]).catch(() => undefined);
    if (room === undefined) return cause;
    const [usedBytes, freeBytes] = room;
    if (usedBytes + freeBytes >= roomFor(usedBytes)) return cause;
    this.outOfRoom = { usedBytes, atMs: Date.now() };
    return `it is full, with ${freeBytes} bytes free (${cause})`;
  }

  private noteFault(cause: string): void {
    this.failedAtMs = Date.now();
    if (this.fault !== undefined) return;
    const isRelapse = this.failedAtMs - this.mendedAtMs < LONGEST_WAIT_MS;
    this.waitMs = isRelapse ? Math.min(LONGEST_WAIT_MS, 2 * this.waitMs) : FIRST_WAIT_MS;
    this.isProven = false;
    this.fault = `WEIR_STATE_DIR cannot hold shards: ${cause}`;
    this.log.error({ cause }, 'its disk cannot hold shards, so it gives them up to any matcher that can');
    this.changed.notify();
  }

  private mend(): void {
    this.fault = undefined;
    this.mendedAtMs = Date.now();
    this.failures.clear();
    this.log.info('its disk can hold shards again');
    this.changed.notify();
  }
}
