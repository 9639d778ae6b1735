import type { Change, ConfigKind } from '../../../shared/config/change.ts';
import type { StatusBoard } from '../status/status-board.ts';

/** A shard that has not taken a marker by then, beyond what the change may cost it, has no matcher or a backlog. */
const TAKE_TIMEOUT_MS = 2500;
/** What subscribers change. Anything else, such as an erasure, goes at once and takes these along. */
const PACED_KINDS: readonly ConfigKind[] = ['fence', 'subscription', 'audience'];

export type PaceStatus = Pick<StatusBoard, 'configNumber' | 'configCostMs'>;

/**
 * A marker can cost each shard a pass over its subjects, but only one, however many changes it covers. So while the
 * matchers say that changes are costly, markers go one at a time, each followed by a rest as long as its cost. Changes
 * then take at most half a matcher's time, and never queue up before the events.
 */
export class MarkerPace {
  readonly #status: PaceStatus;
  #last = { number: 0, sentAtMs: -Infinity, takenAtMs: -Infinity };
  #urgentThrough = 0;

  constructor(status: PaceStatus) {
    this.#status = status;
  }

  admit({ kind, number }: Change): void {
    if (!PACED_KINDS.includes(kind)) this.#urgentThrough = number;
  }

  /** The newest change that shards may be told of now, given the newest that is `ready`. */
  openThrough(ready: number, nowMs: number): number {
    const last = this.#last;
    if (ready <= last.number) return ready;
    if (this.#urgentThrough <= last.number && this.#mustWait(nowMs)) return last.number;
    this.#last = { number: ready, sentAtMs: nowMs, takenAtMs: Infinity };
    return ready;
  }

  #mustWait(nowMs: number): boolean {
    const last = this.#last;
    const { configNumber, configCostMs } = this.#status;
    if (configCostMs === 0 || nowMs >= last.sentAtMs + TAKE_TIMEOUT_MS + 2 * configCostMs) return false;
    if (configNumber >= last.number) last.takenAtMs = Math.min(last.takenAtMs, nowMs);
    return nowMs < last.takenAtMs + configCostMs;
  }
}
