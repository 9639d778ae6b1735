/**
 * A shard that works off a backlog makes an hour's matches in a minute, through no fault of their subscriber. So
 * each second by which its matches gain on the wall clock is worth a second of the rate. Matches that merely keep
 * up, or fall behind, earn nothing.
 */
import { BURST_SECONDS } from './match-rates.ts';

/** The delay of live matches wavers by this much. */
const WAVER_MS = 2000;
/** A long advance of the clock shows its whole gain with its first matches, and brings the others later. */
const MAX_SAVED_SECONDS = 300;
/** What is left over when the backlog is gone lapses. */
const LAPSE_MS = 10_000;

/** For one subscriber's matches from one source in one shard. */
export class TimeMadeUp {
  private newestMs = -Infinity;
  private delayMs = -Infinity;
  private gainedAtMs = -Infinity;
  private savedSeconds = 0;

  /** Whether time that was made up pays for a match of this time, which is worth `seconds`. */
  pays(timeMs: number, nowMs: number, seconds: number): boolean {
    if (nowMs - this.gainedAtMs > LAPSE_MS) this.savedSeconds = 0;
    if (timeMs > this.newestMs) {
      const delayMs = nowMs - timeMs;
      if (delayMs < this.delayMs) {
        // However long no match came, it has earned no more than it would have live.
        const gainedSeconds = Math.min(BURST_SECONDS, (this.delayMs - delayMs) / 1000);
        this.savedSeconds = Math.min(MAX_SAVED_SECONDS, this.savedSeconds + gainedSeconds);
        this.gainedAtMs = nowMs;
      }
      const isFirst = this.newestMs === -Infinity;
      this.delayMs = isFirst ? delayMs : Math.min(delayMs, Math.max(this.delayMs, delayMs - WAVER_MS));
      this.newestMs = timeMs;
    }
    if (this.savedSeconds < seconds) return false;
    this.savedSeconds -= seconds;
    return true;
  }
}
