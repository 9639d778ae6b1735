/**
 * The life of a visit, for each subject and fence:
 *
 *     ── inside ──▶ open ── outside ──▶ grace ── graceMs ──▶ exit "left"
 *        (enter)     │  ◀── inside ────┘
 *                    └───── silenceMs with no event ───────▶ exit "silence"
 *
 * Dwell fires while the visit is open. One that falls due in the grace fires at the return, or never.
 */
import { ownedKey } from '../../../shared/config/change.ts';
import type { VisitKind } from '../../../shared/model/scenario.ts';
import type { Event } from '../events/event.ts';
import { type Firing, PHASE, type Phase } from '../firing.ts';
import type { Coverage, Fence } from '../rules/coverage.ts';
import type { Rung } from '../rules/ladder.ts';
import type { Rule } from '../rules/rule.ts';
import type { SourceState } from '../source-state.ts';
import { withRoomFor } from '../state/columns.ts';
import { NOWHERE, Positions, placeOf } from '../state/positions.ts';
import { NO_VISIT, NOT_LEFT, VisitTable } from '../state/visit-table.ts';
import { type Announcement, secondsPassed, type Tracker, type TrackerContext } from './tracker.ts';

export class Visits implements Tracker {
  private readonly positions = new Positions();
  private readonly visits = new VisitTable();
  readonly state = [this.positions, this.visits];
  /** 1 while the subject's open visits are exactly its cell's fences, so that the same cell changes nothing. */
  private settled = new Uint8Array(0);
  private readonly context: TrackerContext;
  private readonly source: Pick<SourceState, 'counts' | 'clockMs'>;

  constructor(context: TrackerContext, source: Pick<SourceState, 'counts' | 'clockMs'>) {
    this.context = context;
    this.source = source;
  }

  private get coverage(): Coverage {
    return this.context.emitter.config.coverage;
  }

  onEvent(slot: number, event: Event, origin: number | string): void {
    if (typeof origin === 'string') return;
    const { positions, visits, coverage } = this;
    const place = placeOf(event, coverage.cells);
    if (place === NOWHERE) {
      const { cell, lon } = this.context.source;
      if (cell !== undefined || lon !== undefined) this.source.counts.unplaced++;
      return;
    }
    const { timeMs } = event;
    const previousMs = positions.has(slot) ? positions.timeMsOf(slot) : timeMs;
    positions.set(slot, timeMs, event.fields);
    if (positions.isAtCell(slot, place) && this.settled[slot] === 1) return;

    positions.move(slot, place, event.lon, event.lat);
    const around = positions.fencesAround(slot, coverage) ?? [];
    for (let row = visits.first(slot); row !== NO_VISIT; ) {
      const following = visits.next[row];
      const fence = this.fenceOf(row);
      if (around.includes(fence)) this.stay(row, fence, timeMs, timeMs);
      else this.leave(row, fence, timeMs, previousMs, Math.max(timeMs + 1, this.source.clockMs));
      row = following;
    }
    for (const fence of around) {
      if (visits.find(slot, fence.serial) === NO_VISIT) this.begin(slot, fence, timeMs, origin);
    }
    if (slot >= this.settled.length) this.settled = withRoomFor(this.settled, slot);
    this.settled[slot] = 1;
  }

  fireTimers(slot: number, throughMs: number): number {
    let nextDueMs = Infinity;
    for (let row = this.visits.first(slot); row !== NO_VISIT; ) {
      const following = this.visits.next[row];
      nextDueMs = Math.min(nextDueMs, this.runTimers(row, this.fenceOf(row), throughMs, 0));
      row = following;
    }
    return nextDueMs;
  }

  onRulesAdded(rules: readonly Rule[], clockMs: number): void {
    const { visits, context } = this;
    const dwellRules = rules.filter(({ scenario }) => scenario.kind === 'dwell');
    const serials = dwellRules.flatMap((rule) =>
      (rule.subscription.body.params.fences ?? []).map((fenceId) => this.serialOf(rule, fenceId)),
    );
    for (const row of visits.rowsIn(new Set(serials))) {
      if (visits.leftAtMs[row] !== NOT_LEFT) continue;
      this.skipDwellsBefore(row, clockMs);
      context.changed.touch(visits.slot[row]);
      context.wheel.wakeBy(visits.slot[row], this.nextDueMs(row, this.fenceOf(row)));
    }
  }

  announce({ rule, fenceId, timeMs, sinceMs, sinceConfig, origin }: Announcement): void {
    const { visits } = this;
    if (fenceId === null) return;
    for (const row of visits.rowsIn(new Set([this.serialOf(rule, fenceId)]))) {
      // An enter rule's level is 0. A dwell that has not had its turn will come by its timer, or at the return.
      const isToCome = rule.level > visits.dwelledSeconds[row];
      if (isToCome || visits.enteredAtMs[row] + rule.level * 1000 < sinceMs) continue;
      if (rule.scenario.kind === 'enter' && visits.origin[row] < 0 && -visits.origin[row] <= sinceConfig)
        continue;
      this.describe(row, this.fenceOf(row), timeMs, PHASE.present).origin = `${visits.origin[row]}/${origin}`;
      this.context.emitter.offerTo(rule);
    }
  }

  /** Call first when the coverage has changed: it makes the stored visits and positions fit the new one. */
  adopt(earlier: Coverage): void {
    const { coverage, visits, context } = this;
    if (earlier.cells !== coverage.cells) {
      this.positions.renumber(earlier.cells, coverage.cells);
      context.changed.touchAll(this.positions.end);
    }
    const deleted = [...earlier.fences.keys()].filter((serial) => !coverage.fences.has(serial));
    for (const row of visits.rowsIn(new Set(deleted))) {
      context.changed.touch(visits.slot[row]);
      visits.close(row);
    }
    this.settled.fill(0);
  }

  /** Judges new and changed fences against each subject's last position, as of the clock. */
  rejudge(earlier: Coverage, clockMs: number): void {
    const { coverage, visits, positions, context } = this;
    const changed = new Set(coverage.fencesNotIn(earlier).map(({ serial }) => serial));
    if (changed.size === 0) return;
    const isFresh = (slot: number, fence: Fence): boolean =>
      positions.timeMsOf(slot) + fence.silenceMs > clockMs;

    for (const row of visits.rowsIn(changed)) {
      const slot = visits.slot[row];
      const fence = this.fenceOf(row);
      context.changed.touch(slot);
      // A shortened grace or silence may be over already. Then the visit ends now, not in the past.
      const dueMs = this.runTimers(row, fence, clockMs - 1, clockMs);
      if (dueMs === Infinity) continue;
      context.wheel.wakeBy(slot, dueMs);
      const around = positions.fencesAround(slot, coverage);
      if (around === null || !isFresh(slot, fence)) continue;
      if (around.includes(fence)) this.stay(row, fence, clockMs, clockMs - 1);
      else this.leave(row, fence, clockMs, positions.timeMsOf(slot), clockMs);
    }

    const origin = -context.emitter.config.number;
    for (let slot = 0; slot < positions.end; slot++) {
      for (const fence of positions.fencesAround(slot, coverage) ?? []) {
        if (!changed.has(fence.serial) || !isFresh(slot, fence)) continue;
        if (visits.find(slot, fence.serial) !== NO_VISIT) continue;
        context.changed.touch(slot);
        this.begin(slot, fence, clockMs, origin);
      }
    }
  }

  private begin(slot: number, fence: Fence, timeMs: number, origin: number): void {
    const row = this.visits.open(slot, fence.serial, timeMs, origin, this.positions.fieldsOf(slot));
    const rung = this.rungOf(fence, 'enter');
    if (rung !== undefined) {
      this.describe(row, fence, timeMs, PHASE.event).forPresenceRules = origin < 0;
      this.context.emitter.offer(rung);
    }
    this.context.wheel.wakeBy(slot, this.nextDueMs(row, fence));
  }

  /** Dwells due through `putOffThroughMs` fell in the grace. Later ones are left to their timers. */
  private stay(row: number, fence: Fence, timeMs: number, putOffThroughMs: number): void {
    if (this.visits.leftAtMs[row] === NOT_LEFT) return;
    this.visits.leftAtMs[row] = NOT_LEFT;
    this.fireDwells(row, fence, putOffThroughMs, timeMs, PHASE.event);
    this.context.wheel.wakeBy(this.visits.slot[row], this.nextDueMs(row, fence));
  }

  /** Timers due before `firedBeforeMs` have fired. */
  private leave(row: number, fence: Fence, timeMs: number, lastSeenMs: number, firedBeforeMs: number): void {
    const { visits } = this;
    if (visits.leftAtMs[row] !== NOT_LEFT) return;
    // A late event may be older than a visit that began at the clock.
    const leftAtMs = Math.max(timeMs, visits.enteredAtMs[row]);
    visits.leftAtMs[row] = leftAtMs;
    visits.unseenMs[row] = leftAtMs - lastSeenMs;
    this.skipDwellsBefore(row, firedBeforeMs);
    if (fence.graceMs === 0) this.end(row, fence, leftAtMs, PHASE.event);
    else this.context.wheel.wakeBy(visits.slot[row], leftAtMs + fence.graceMs);
  }

  private end(row: number, fence: Fence, timeMs: number, phase: Phase): void {
    const { visits } = this;
    const reason = visits.leftAtMs[row] === NOT_LEFT ? 'silence' : 'left';
    const rung = this.rungOf(fence, 'exit');
    if (rung !== undefined) {
      this.describe(row, fence, timeMs, phase).exitReason = reason;
      this.context.emitter.offer(rung);
    }
    if (reason === 'silence') this.settled[visits.slot[row]] = 0;
    visits.close(row);
  }

  /** Returns when the visit's next timer is due, or Infinity if it has ended. */
  private runTimers(row: number, fence: Fence, throughMs: number, notBeforeMs: number): number {
    const endMs = this.endMs(row, fence);
    if (this.visits.leftAtMs[row] === NOT_LEFT) {
      this.fireDwells(row, fence, Math.min(throughMs, endMs), notBeforeMs, PHASE.timer);
    }
    if (endMs > throughMs) return this.nextDueMs(row, fence);
    this.end(row, fence, Math.max(endMs, notBeforeMs), PHASE.exitTimer);
    return Infinity;
  }

  private fireDwells(row: number, fence: Fence, throughMs: number, notBeforeMs: number, phase: Phase): void {
    for (let rung = this.nextDwell(row, fence); rung !== undefined; rung = this.nextDwell(row, fence)) {
      const dueMs = this.visits.enteredAtMs[row] + rung.level * 1000;
      if (dueMs > throughMs) return;
      this.visits.dwelledSeconds[row] = rung.level;
      this.describe(row, fence, Math.max(dueMs, notBeforeMs), phase);
      this.context.emitter.offer(rung);
    }
  }

  private skipDwellsBefore(row: number, timeMs: number): void {
    const { dwelledSeconds, enteredAtMs } = this.visits;
    dwelledSeconds[row] = Math.max(dwelledSeconds[row], secondsPassed(enteredAtMs[row], timeMs));
  }

  private nextDwell(row: number, fence: Fence): Rung | undefined {
    const { ladders, emitter } = this.context;
    return ladders.get(fence.places.dwell)?.nextAbove(this.visits.dwelledSeconds[row], emitter.config.number);
  }

  private nextDueMs(row: number, fence: Fence): number {
    const dwell = this.visits.leftAtMs[row] === NOT_LEFT ? this.nextDwell(row, fence) : undefined;
    const dwellMs = dwell === undefined ? Infinity : this.visits.enteredAtMs[row] + dwell.level * 1000;
    return Math.min(dwellMs, this.endMs(row, fence));
  }

  private endMs(row: number, fence: Fence): number {
    const leftAtMs = this.visits.leftAtMs[row];
    return leftAtMs === NOT_LEFT ? this.lastSeenMs(row) + fence.silenceMs : leftAtMs + fence.graceMs;
  }

  private lastSeenMs(row: number): number {
    const { leftAtMs, unseenMs, slot } = this.visits;
    return leftAtMs[row] === NOT_LEFT ? this.positions.timeMsOf(slot[row]) : leftAtMs[row] - unseenMs[row];
  }

  private describe(row: number, fence: Fence, timeMs: number, phase: Phase): Firing {
    const { visits } = this;
    const origin = visits.origin[row];
    const firing = this.context.emitter.begin(visits.slot[row], timeMs, phase, visits.fields[row], origin);
    firing.fence = fence.config.id;
    firing.enteredAtMs = visits.enteredAtMs[row];
    firing.lastSeenAtMs = this.lastSeenMs(row);
    firing.leftAtMs = visits.leftAtMs[row];
    firing.alreadyInside = origin < 0;
    return firing;
  }

  private rungOf(fence: Fence, kind: VisitKind): Rung | undefined {
    return this.context.ladders.get(fence.places[kind])?.groundRung();
  }

  private fenceOf(row: number): Fence {
    const fence = this.coverage.fences.get(this.visits.fenceSerial[row]);
    if (fence === undefined) throw new Error('a visit has outlived its fence');
    return fence;
  }

  private serialOf({ subscription }: Rule, fenceId: string): number {
    const { book, number } = this.context.emitter.config;
    const fence = book.history.fence.at(ownedKey(subscription.subscriber, fenceId), number);
    if (fence === undefined) throw new Error(`a subscription in force names the missing fence ${fenceId}`);
    return fence.serial;
  }
}
