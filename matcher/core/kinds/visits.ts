/** Decides which step each visit takes: at an event, at a timer, and when fences or rules change. */
import { bill, fenceAccount, SHARED } from '../billing.ts';
import type { Event } from '../events/event.ts';
import type { OpenVisit } from '../inspection.ts';
import { verdictsOn } from '../rules/cell-verdicts.ts';
import type { Coverage } from '../rules/coverage.ts';
import type { FenceGates } from '../rules/fence-gates.ts';
import type { Rule } from '../rules/rule.ts';
import type { SourceState } from '../source-state.ts';
import type { SubjectState } from '../state/block.ts';
import { withRoomFor } from '../state/columns.ts';
import { KeptFields } from '../state/kept-fields.ts';
import { NOWHERE, Positions, placeOf, UNKNOWN } from '../state/positions.ts';
import { NO_VISIT, VisitTable } from '../state/visit-table.ts';
import { fenceNumberOf, PresentVisits } from './present-visits.ts';
import type { Tracker, TrackerContext } from './tracker.ts';
import { VisitOffers } from './visit-offers.ts';
import { VisitSteps } from './visit-steps.ts';

type Source = Pick<SourceState, 'counts' | 'signs' | 'clockMs' | 'subjects'>;

export class Visits implements Tracker {
  readonly state: readonly SubjectState[];
  readonly offers: VisitOffers;
  readonly present: PresentVisits;
  private readonly positions: Positions;
  private readonly visits: VisitTable;
  private readonly steps: VisitSteps;
  private readonly context: TrackerContext;
  private readonly source: Source;
  private isAwaitingRejudge = false;
  /**
   * While the clock stands here, some visit may be open though its subject is not in the fence: a change does not
   * judge a visit whose silence ends at that very instant. After a restore that is not known, so it is assumed.
   */
  private unjudgedAtMs: number;
  /** By fence number, to keep a move linear however many fences overlap. All are 0 between moves. */
  private isUnvisited = new Uint8Array(0);

  constructor(context: TrackerContext, source: Source, gates: FenceGates) {
    const { emitter } = context;
    const kept = new KeptFields();
    const positions = new Positions(source.subjects.rows, kept);
    const visits = new VisitTable(source.subjects.rows, kept, emitter.config.book.fenceNumbers);
    this.context = context;
    this.source = source;
    this.unjudgedAtMs = source.clockMs;
    this.positions = positions;
    this.visits = visits;
    this.state = [positions, visits];
    this.offers = new VisitOffers(emitter, gates, source.subjects, visits);
    this.present = new PresentVisits(context, visits, this.offers);
    this.steps = new VisitSteps({ context, positions, visits, gates, offers: this.offers });
  }

  private get coverage(): Coverage {
    return this.context.emitter.config.coverage;
  }

  /** The fences in which a change of config has begun visits since the last call. */
  takeFoundFences(): Set<number> {
    return this.steps.takeFoundFences();
  }

  prefetch(slots: Int32Array, count: number): void {
    this.visits.prefetch(slots, count);
  }

  onEvent(slot: number, event: Event, origin: number | string): void {
    if (typeof origin === 'string') return;
    const { positions } = this;
    const place = placeOf(event, this.coverage.cells);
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
      bill(fenceAccount(visits.fence(visits.first(slot) + index)));
      const dueMs = this.steps.runTimers(slot, visits.first(slot) + index, throughMs, 0);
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
        fence: this.coverage.fences.get(visits.fence(visit))?.config.id ?? '',
        enteredAtMs: visits.enteredAtMs(visit),
        lastSeenAtMs: visits.lastSeenAtMs(slot, visit),
        leftAtMs: visits.isInGrace(visit) ? visits.leftAtMs(slot, visit) : undefined,
        endsAtMs: this.steps.endMs(slot, visit),
      }),
    );
  }

  onRulesAdded(rules: readonly Rule[], clockMs: number): void {
    const fences = rules
      .filter(({ scenario }) => scenario.kind === 'dwell')
      .flatMap((rule) =>
        (rule.subscription.body.params.fences ?? []).map((id) =>
          fenceNumberOf(rule, id, this.context.emitter.config),
        ),
      );
    const wanted = new Set(fences);
    // A visit that is not in its grace is in its fence, unless that is changing too. So few need be fetched.
    this.forEachVisitIn(
      wanted,
      this.isAwaitingRejudge || this.unjudgedAtMs === clockMs ? everyone : this.placedWithin(wanted),
      (slot, visit) => {
        if (this.visits.isInGrace(visit)) return;
        this.steps.skipDwellsBefore(visit, clockMs);
        this.context.changed.touch(slot);
        this.steps.arm(slot, visit);
      },
    );
  }

  /** Call first when the coverage has changed: it makes the stored visits and positions fit the new one. */
  adopt(earlier: Coverage): void {
    const { coverage, positions, context } = this;
    const { end } = this.source.subjects.rows;
    if (earlier.cells !== coverage.cells) {
      positions.renumber(earlier.cells, coverage.cells);
      context.changed.touchAll(end);
    }
    const deleted = [...earlier.fences.keys()].filter((fence) => !coverage.fences.has(fence));
    this.forEachVisitIn(new Set(deleted), everyone, (slot, visit) => {
      context.changed.touch(slot);
      this.visits.close(slot, visit);
    });
    for (let slot = 0; slot < end; slot++) positions.unsettle(slot);
    this.isAwaitingRejudge = true;
  }

  /** Judges new and changed fences against each subject's last position, as of the clock. */
  rejudge(earlier: Coverage, clockMs: number): void {
    const { coverage, visits, positions, steps, context } = this;
    this.isAwaitingRejudge = false;
    const changed = new Set(coverage.fencesNotIn(earlier).map(({ number }) => number));
    const isFresh = (slot: number, fence: number): boolean =>
      positions.timeMsOf(slot) + coverage.silenceMs[fence] > clockMs;

    this.forEachVisitIn(
      new Set([...changed].filter((fence) => earlier.fences.has(fence))),
      everyone,
      (slot, visit) => {
        const fence = visits.fence(visit);
        context.changed.touch(slot);
        // A shortened grace or silence may be over already. Then the visit ends now, not in the past.
        if (steps.runTimers(slot, visit, clockMs - 1, clockMs) === Infinity) return;
        steps.arm(slot, visit);
        const around = positions.fencesAround(slot, coverage);
        if (!isFresh(slot, fence)) this.unjudgedAtMs = clockMs;
        if (around === UNKNOWN || !isFresh(slot, fence)) return;
        if (coverage.includes(around, fence)) steps.stay(slot, visit, clockMs, clockMs - 1);
        else steps.leave(slot, visit, clockMs, positions.timeMsOf(slot), clockMs);
      },
    );

    const mayBeInside = this.placedWithin(changed);
    for (let slot = 0; changed.size > 0 && slot < this.source.subjects.rows.end; slot++) {
      const around = mayBeInside(slot) ? positions.fencesAround(slot, coverage) : UNKNOWN;
      for (let index = 1; around !== UNKNOWN && index <= coverage.lists[around]; index++) {
        const fence = coverage.lists[around + index];
        if (!changed.has(fence) || !isFresh(slot, fence) || visits.find(slot, fence) !== NO_VISIT) continue;
        context.changed.touch(slot);
        steps.begin(slot, fence, clockMs, -context.emitter.config.number);
      }
    }
  }

  private onMove(slot: number, timeMs: number, previousMs: number, origin: number): void {
    const { visits, steps, coverage } = this;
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
      bill(fenceAccount(fence));
      if (isUnvisited[fence] === 1) steps.begin(slot, fence, timeMs, origin);
      isUnvisited[fence] = 0;
    }
    bill(SHARED);
  }

  /** One pass over the subjects: an index by fence would cost every visit more than this costs a change. */
  private forEachVisitIn(
    fences: ReadonlySet<number>,
    mayHaveOne: (slot: number) => boolean,
    act: (slot: number, visit: number) => void,
  ): void {
    const { visits } = this;
    const end = fences.size > 0 ? this.source.subjects.rows.end : 0;
    for (let slot = 0; slot < end; slot++) {
      if (!mayHaveOne(slot)) continue;
      for (let index = 0; index < visits.count(slot); index++) {
        const count = visits.count(slot);
        if (fences.has(visits.fence(visits.first(slot) + index))) act(slot, visits.first(slot) + index);
        if (visits.count(slot) < count) index--;
      }
    }
  }

  /** True for every subject that is within one of these fences, and for few others. */
  private placedWithin(fences: ReadonlySet<number>): (slot: number) => boolean {
    if (fences.size === 0) return everyone;
    const { positions } = this;
    const verdicts = verdictsOn(this.coverage, fences);
    return (slot) => verdicts.mayBeWithin(positions.quickPlaceOf(slot));
  }
}

const everyone = (): boolean => true;
