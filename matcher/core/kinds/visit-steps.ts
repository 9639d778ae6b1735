/**
 * The life of a visit, for each subject and fence:
 *
 *     ── inside ──▶ open ── outside ──▶ grace ── graceMs ──▶ exit "left"
 *        (enter)     │  ◀── inside ────┘
 *                    └───── silenceMs with no event ───────▶ exit "silence"
 *
 * Dwell fires while the visit is open. One that falls due in the grace fires at the return, or never.
 */
import { bill, fenceAccount } from '../billing.ts';
import { PHASE, type Phase } from '../firing.ts';
import { type FenceGates, NO_GATE } from '../rules/fence-gates.ts';
import type { Positions } from '../state/positions.ts';
import type { VisitTable } from '../state/visit-table.ts';
import { secondsPassed, type TrackerContext } from './tracker.ts';
import type { VisitOffers } from './visit-offers.ts';

export interface VisitParts {
  readonly context: TrackerContext;
  readonly positions: Positions;
  readonly visits: VisitTable;
  readonly gates: FenceGates;
  readonly offers: VisitOffers;
}

/** A step that returns true, or Infinity, has ended the visit, and so moved the subject's later ones down. */
export class VisitSteps {
  private readonly context: TrackerContext;
  private readonly positions: Positions;
  private readonly visits: VisitTable;
  private readonly gates: FenceGates;
  private readonly offers: VisitOffers;

  constructor(parts: VisitParts) {
    this.context = parts.context;
    this.positions = parts.positions;
    this.visits = parts.visits;
    this.gates = parts.gates;
    this.offers = parts.offers;
  }

  begin(slot: number, fence: number, timeMs: number, origin: number): void {
    const { offers } = this;
    const visit = this.visits.open(slot, fence, timeMs, origin, this.positions.fieldsOf(slot));
    if (offers.isWanted(this.gates.enterGate(fence), slot)) {
      offers.describe(slot, visit, timeMs, PHASE.event);
      offers.offer();
    }
    this.arm(slot, visit);
  }

  /**
   * Begins visits to the first `count` of the fences, in which a change of config has found the subject. Their origin
   * is negative, and their enters are left to an announcement.
   */
  beginFound(slot: number, fences: Int32Array, count: number, clockMs: number): void {
    const { context, positions, visits, gates } = this;
    const [fields, origin] = [positions.fieldsOf(slot), -context.emitter.config.number];
    const first = visits.makeRoom(slot, count);
    let [silenceMs, dwellSeconds] = [Infinity, Infinity];
    for (let i = 0; i < count; i++) {
      const fence = fences[i];
      bill(fenceAccount(fence));
      visits.openAt(first + i, fence, clockMs, origin, fields);
      silenceMs = Math.min(silenceMs, context.coverage.silenceMs[fence]);
      const dwell = gates.nextDwell(fence, 0);
      if (dwell !== NO_GATE) dwellSeconds = Math.min(dwellSeconds, gates.dwellSeconds(dwell));
    }
    context.wheel.wakeBy(slot, Math.min(positions.timeMsOf(slot) + silenceMs, clockMs + 1000 * dwellSeconds));
  }

  /** Dwells due through `putOffThroughMs` fell in the grace. Later ones are left to their timers. */
  stay(slot: number, visit: number, timeMs: number, putOffThroughMs: number): void {
    if (!this.visits.isInGrace(visit)) return;
    this.visits.cancelGrace(visit);
    this.fireDwells(slot, visit, putOffThroughMs, timeMs, PHASE.event);
    this.arm(slot, visit);
  }

  /** Timers due before `firedBeforeMs` have fired. */
  leave(slot: number, visit: number, timeMs: number, lastSeenMs: number, firedBeforeMs: number): boolean {
    const { visits } = this;
    if (visits.isInGrace(visit)) return false;
    // A late event may be older than a visit that began at the clock.
    const leftAtMs = Math.max(timeMs, visits.enteredAtMs(visit));
    visits.startGrace(visit, leftAtMs, lastSeenMs);
    this.skipDwellsBefore(visit, firedBeforeMs);
    const hasEnded = this.endMs(slot, visit) === leftAtMs;
    if (hasEnded) this.end(slot, visit, leftAtMs, PHASE.event);
    else this.arm(slot, visit);
    return hasEnded;
  }

  /** Returns when the visit's next timer is due. */
  runTimers(slot: number, visit: number, throughMs: number, notBeforeMs: number): number {
    const endMs = this.endMs(slot, visit);
    const dwellMs = this.visits.isInGrace(visit)
      ? Infinity
      : this.fireDwells(slot, visit, Math.min(throughMs, endMs), notBeforeMs, PHASE.timer);
    if (endMs > throughMs) return Math.min(dwellMs, endMs);
    this.end(slot, visit, Math.max(endMs, notBeforeMs), PHASE.exitTimer);
    return Infinity;
  }

  skipDwellsBefore(visit: number, timeMs: number): void {
    const { visits } = this;
    const passed = secondsPassed(visits.enteredAtMs(visit), timeMs);
    if (passed > visits.dwelledSeconds(visit)) visits.setDwelledSeconds(visit, passed);
  }

  nextDwellMs(visit: number): number {
    const { visits, gates } = this;
    const dwell = gates.nextDwell(visits.fence(visit), visits.dwelledSeconds(visit));
    return dwell === NO_GATE ? Infinity : visits.enteredAtMs(visit) + gates.dwellSeconds(dwell) * 1000;
  }

  /** Makes sure that the subject is woken for the visit's next timer. */
  arm(slot: number, visit: number): void {
    this.context.wheel.wakeBy(slot, this.nextTimerMs(slot, visit));
  }

  nextTimerMs(slot: number, visit: number): number {
    const endMs = this.endMs(slot, visit);
    return this.visits.isInGrace(visit) ? endMs : Math.min(endMs, this.nextDwellMs(visit));
  }

  /** Returns when the next dwell is due. */
  private fireDwells(
    slot: number,
    visit: number,
    throughMs: number,
    notBeforeMs: number,
    phase: Phase,
  ): number {
    const { visits, gates, offers } = this;
    for (;;) {
      const dwell = gates.nextDwell(visits.fence(visit), visits.dwelledSeconds(visit));
      if (dwell === NO_GATE) return Infinity;
      const dueMs = visits.enteredAtMs(visit) + gates.dwellSeconds(dwell) * 1000;
      if (dueMs > throughMs) return dueMs;
      visits.setDwelledSeconds(visit, gates.dwellSeconds(dwell));
      if (!offers.isWanted(gates.dwellGate(dwell), slot)) continue;
      offers.describe(slot, visit, Math.max(dueMs, notBeforeMs), phase);
      offers.offer();
    }
  }

  private end(slot: number, visit: number, timeMs: number, phase: Phase): void {
    const { visits, offers } = this;
    const hasLeft = visits.isInGrace(visit);
    if (offers.isWanted(this.gates.exitGate(visits.fence(visit)), slot)) {
      offers.describe(slot, visit, timeMs, phase).exitReason = hasLeft ? 'left' : 'silence';
      offers.offer();
    }
    if (!hasLeft) this.positions.unsettle(slot);
    visits.close(slot, visit);
  }

  endMs(slot: number, visit: number): number {
    const { visits } = this;
    const { graceMs, silenceMs } = this.context.coverage;
    return visits.isInGrace(visit)
      ? visits.leftAtMs(slot, visit) + graceMs[visits.fence(visit)]
      : this.positions.timeMsOf(slot) + silenceMs[visits.fence(visit)];
  }
}
