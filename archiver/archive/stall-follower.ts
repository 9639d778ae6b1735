/**
 * Tells from a shard's log which matches went on without a stalled source: those that had fired before one of its
 * checks, once a later check confirms that one.
 */
import type { ClockAdvance } from '../../shared/shard-log/entry.ts';

/** A check is confirmed by its keeper's next, and few keepers write at once. */
const CHECKS_KEPT = 8;

/** By source serial. */
export type Clocks = Record<number, number>;

export interface Standstill {
  sourceSerial: number;
  /** Where that source stood, and for each other source the time before which its matches did not wait for it. */
  clocksMs: Clocks;
  /** The config that was in force when those matches went on. */
  underConfig: number;
  /** Which of the late events that came while it stood there those matches saw. */
  lateEventsSeen: 'none' | 'some' | 'all';
}

/** Of one source, since its clock last moved. */
export interface StallState {
  isStalled?: boolean;
  hasLateEvents?: boolean;
  /** The shard's clocks at each of the last checks. */
  checks?: [id: number, clocksMs: Clocks][];
  /** It reaches further with each check that is confirmed. */
  standstill?: Standstill;
}

export class StallFollower {
  /** By source serial. */
  readonly states: Record<number, StallState>;
  readonly ended: Standstill[] = [];

  constructor(states: Record<number, StallState> = {}) {
    this.states = states;
  }

  /** `clocksMs` are the shard's just before the entry, and `underConfig` its config. */
  readClock(
    { sourceSerial, clockMs, stalledAtMs, check }: ClockAdvance,
    clocksMs: Clocks,
    underConfig: number,
  ): void {
    const knownMs = clocksMs[sourceSerial] ?? 0;
    if (clockMs > knownMs) this.end(sourceSerial).hasLateEvents = false;
    const state = this.stateOf(sourceSerial);
    // A clock from behind comes from a keeper that is catching up, and knows nothing of a stall's end.
    if (stalledAtMs !== null || clockMs >= knownMs) state.isStalled = stalledAtMs !== null;
    if (check === undefined) return;

    const checks = state.checks ?? [];
    const stoodAtMs = Math.max(clockMs, knownMs);
    const confirmedMs = checks.find(([id]) => id === check.confirms)?.[1] ?? {};
    if (Object.values(confirmedMs).some((otherMs) => otherMs > stoodAtMs)) {
      const reached = { ...state.standstill?.clocksMs, [sourceSerial]: stoodAtMs };
      for (const serial of Object.keys(confirmedMs).map(Number))
        reached[serial] = Math.max(reached[serial] ?? 0, confirmedMs[serial]);
      state.standstill = {
        sourceSerial,
        clocksMs: reached,
        underConfig,
        lateEventsSeen: state.hasLateEvents ? 'all' : 'none',
      };
    }
    if (!checks.some(([id]) => id === check.id))
      state.checks = [...checks.slice(1 - CHECKS_KEPT), [check.id, clocksMs]];
  }

  /** The matches that have gone on so far did not see it. */
  readLateEvent(sourceSerial: number): void {
    this.interrupt(sourceSerial).hasLateEvents = true;
  }

  /** It may change a live tag for the matches that still wait. */
  readNewConfig(): void {
    for (const serial of Object.keys(this.states)) this.interrupt(Number(serial));
  }

  /** Ends its standstill while its clock stays, so that more late events may come at that clock. */
  private interrupt(sourceSerial: number): StallState {
    const { standstill } = this.stateOf(sourceSerial);
    if (standstill?.lateEventsSeen === 'all') standstill.lateEventsSeen = 'some';
    return this.end(sourceSerial);
  }

  private end(sourceSerial: number): StallState {
    const state = this.stateOf(sourceSerial);
    if (state.standstill) this.ended.push(state.standstill);
    state.standstill = undefined;
    return state;
  }

  private stateOf(sourceSerial: number): StallState {
    this.states[sourceSerial] ??= {};
    return this.states[sourceSerial];
  }
}
