/** Decides which step each visit takes: at an event, or at a timer. */
import { bill, fenceAccount, SHARED } from '../billing.ts';
import type { Event } from '../events/event.ts';
import type { OpenVisit } from '../inspection.ts';
import type { FenceGates } from '../rules/fence-gates.ts';
import type { SourceState } from '../source-state.ts';
import type { SubjectState } from '../state/block.ts';
import { withRoomFor } from '../state/columns.ts';
import { KeptFields } from '../state/kept-fields.ts';
import { NOWHERE, Positions, placeOf } from '../state/positions.ts';
import { VisitTable } from '../state/visit-table.ts';
import { PresentVisits } from './present-visits.ts';
import type { Tracker, TrackerContext } from './tracker.ts';
import { VisitChanges } from './visit-changes.ts';
import { VisitOffers } from './visit-offers.ts';
import { VisitSteps } from './visit-steps.ts';

type Source = Pick<SourceState, 'counts' | 'signs' | 'clockMs' | 'subjects'>;

export class Visits implements Tracker {
  readonly state: readonly SubjectState[];
  readonly offers: VisitOffers;
  readonly present: PresentVisits;
  readonly changes: VisitChanges;
  private readonly positions: Positions;
  private readonly visits: VisitTable;
  private readonly steps: VisitSteps;
  private readonly context: TrackerContext;
  private readonly source: Source;
  /** By fence number, to keep a move linear however many fences overlap. All are 0 between moves. */
  private isUnvisited = new Uint8Array(0);

  constructor(context: TrackerContext, source: Source, gates: FenceGates) {
    const { emitter } = context;
    const kept = new KeptFields();
    const positions = new Positions(source.subjects.rows, kept);
    const visits = new VisitTable(source.subjects.rows, kept, emitter.config.book.fenceNumbers, context);
    this.context = context;
    this.source = source;
    this.positions = positions;
    this.visits = visits;
    this.state = [positions, visits];
    this.offers = new VisitOffers(context, gates, source.subjects, visits);
    this.present = new PresentVisits(context, visits, this.offers);
    const parts = { context, positions, visits, gates, offers: this.offers };
    this.steps = new VisitSteps(parts);
    this.changes = new VisitChanges(parts, this.steps, source);
  }

  prefetch(slots: Int32Array, count: number): void {
    this.visits.prefetch(slots, count);
  }

  onEvent(slot: number, event: Event, origin: number | string): void {
    if (typeof origin === 'string') return;
    const { positions } = this;
    const place = placeOf(event, this.context.coverage.cells);
    if (place === NOWHERE) {
      const { cell, lon } = this.context.source;
      if (cell !== undefined || lon !== undefined) this.source.counts.unplaced++;
      if (event.station !== null) {
        this.source.signs.unknownCells++;
        this.source.signs.unknownCell = event.station.id;
      }
      return;
    }
    const previousMs = positions.timeMsOf(slot);
    positions.see(slot, event.fields);
    if (positions.isSettledAt(slot, place)) return;
    positions.move(slot, place, event.lon, event.lat);
    this.onMove(slot, event.timeMs, previousMs, origin);
    positions.settle(slot);
  }

  fireTimers(slot: number, throughMs: number): number {
    const { visits } = this;
    let nextDueMs = Infinity;
    for (let index = 0; index < visits.count(slot); ) {
      const visit = visits.first(slot) + index;
      bill(fenceAccount(visits.fence(visit)));
      let dueMs = this.steps.nextTimerMs(slot, visit);
      if (dueMs <= throughMs) dueMs = this.steps.runTimers(slot, visit, throughMs, 0);
      if (dueMs !== Infinity) index++;
      if (dueMs < nextDueMs) nextDueMs = dueMs;
    }
    bill(SHARED);
    return nextDueMs;
  }

  openVisits(slot: number): OpenVisit[] {
    const { visits } = this;
    return Array.from({ length: visits.count(slot) }, (_, index) => visits.first(slot) + index).map(
      (visit) => ({
        fence: this.context.coverage.fences.get(visits.fence(visit))?.config.id ?? '',
        enteredAtMs: visits.enteredAtMs(visit),
        lastSeenAtMs: visits.lastSeenAtMs(slot, visit),
        leftAtMs: visits.isInGrace(visit) ? visits.leftAtMs(slot, visit) : undefined,
        endsAtMs: this.steps.endMs(slot, visit),
      }),
    );
  }

  private onMove(slot: number, timeMs: number, previousMs: number, origin: number): void {
    const { visits, steps } = this;
    const { coverage } = this.context;
    const around = this.positions.fencesAround(slot, coverage);
    const { lists } = coverage;
    this.isUnvisited = withRoomFor(this.isUnvisited, coverage.graceMs.length);
    const { isUnvisited } = this;
    const firedBeforeMs = Math.max(timeMs + 1, this.source.clockMs);
    for (let index = 1; index <= lists[around]; index++) isUnvisited[lists[around + index]] = 1;
    for (let index = 0; index < visits.count(slot); index++) {
      const visit = visits.first(slot) + index;
      bill(fenceAccount(visits.fence(visit)));
      const isInside = isUnvisited[visits.fence(visit)] === 1;
      isUnvisited[visits.fence(visit)] = 0;
      if (isInside) steps.stay(slot, visit, timeMs, timeMs);
      else if (steps.leave(slot, visit, timeMs, previousMs, firedBeforeMs)) index--;
    }
    for (let index = 1; index <= lists[around]; index++) {
      const fence = lists[around + index];
      if (isUnvisited[fence] === 0) continue;
      bill(fenceAccount(fence));
      steps.begin(slot, fence, timeMs, origin);
      isUnvisited[fence] = 0;
    }
    bill(SHARED);
  }
}
