import type { Steps } from '../core/state/steps.ts';
import { timed } from './slices.ts';

/** A change that costs less delays nobody, however often it comes. */
const COSTLY_MS = 100;
const REMEMBERED_MS = 60_000;
/** A matcher's shards are at most a few markers apart. */
const CHANGES_KEPT = 16;

/** How long changes of config hold a matcher's thread, over all its shards. The relay paces its markers by that. */
export class ConfigCosts {
  private readonly msByConfig = new Map<number, number>();
  private worst = { ms: 0, atMs: 0 };

  /** Of the costliest change of the last minute, or 0 if none was costly. Rounded, so that it is seldom news. */
  get recentMs(): number {
    return Date.now() - this.worst.atMs > REMEMBERED_MS
      ? 0
      : COSTLY_MS * Math.floor(this.worst.ms / COSTLY_MS);
  }

  /** The same steps, counted towards a config. `onCostly` is called as soon as `recentMs` leaves 0. */
  counting(configNumber: number, steps: Steps, onCostly: () => void): Steps {
    return timed(steps, (tookMs) => {
      const beforeMs = this.recentMs;
      this.add(configNumber, tookMs);
      if (beforeMs === 0 && this.recentMs > 0) onCostly();
    });
  }

  private add(configNumber: number, tookMs: number): void {
    const ms = (this.msByConfig.get(configNumber) ?? 0) + tookMs;
    this.msByConfig.set(configNumber, ms);
    if (this.msByConfig.size > CHANGES_KEPT) this.msByConfig.delete(Math.min(...this.msByConfig.keys()));
    if (ms >= Math.max(COSTLY_MS, this.recentMs)) this.worst = { ms, atMs: Date.now() };
  }
}
