/**
 * What a change of config does to the visits, as of the clock. Each part is a pass over the subjects, in steps: an
 * index by fence would cost every visit more than a pass costs a change.
 */
import { bill, fenceAccount, SHARED } from '../billing.ts';
import type { Coverage } from '../rules/coverage.ts';
import { type FenceLists, NO_FENCES } from '../rules/fence-lists.ts';
import { fencePlace, type Rule } from '../rules/rule.ts';
import type { SourceState } from '../source-state.ts';
import { POINT, UNKNOWN } from '../state/positions.ts';
import { overSlots, type Steps } from '../state/steps.ts';
import { NO_VISIT } from '../state/visit-table.ts';
import { fenceNumberOf } from './present-visits.ts';
import type { VisitParts, VisitSteps } from './visit-steps.ts';

type Source = Pick<SourceState, 'clockMs' | 'subjects'>;

export class VisitChanges {
  private readonly parts: VisitParts;
  private readonly steps: VisitSteps;
  private readonly source: Source;
  /**
   * While the clock stands here, some visit may be open though its subject is not in the fence: a change does not
   * judge a visit whose silence ends at that very instant. After a restore that is not known, so it is assumed.
   */
  private unjudgedAtMs: number;

  constructor(parts: VisitParts, steps: VisitSteps, source: Source) {
    this.parts = parts;
    this.steps = steps;
    this.source = source;
    this.unjudgedAtMs = source.clockMs;
  }

  /** Comes first: it makes the positions fit the cell table, and drops the visits of fences whose use has ended. */
  *adopt(earlier: Coverage): Steps {
    const { context, positions, visits } = this.parts;
    const { coverage, changed } = context;
    if (earlier === coverage) return;
    if (earlier.cells !== coverage.cells) {
      yield* positions.renumber(earlier.cells, coverage.cells);
      changed.touchAll(this.end);
    }
    yield* coverage.learnFrom(earlier);
    const gone = this.visited(coverage.changeFrom(earlier).gone);
    if (gone.length === 0) return;
    const isGone = marksOf(gone, earlier);
    yield* overSlots(this.end, (slot) => {
      if (visits.closeIn(slot, isGone)) changed.touch(slot);
    });
  }

  /** Makes the timers of new dwell rules fire from the clock on, and only from then. */
  *timeDwells(rules: readonly Rule[], earlier: Coverage, earlierNumber: number): Steps {
    const { context, positions, visits } = this.parts;
    const { coverage } = context;
    const fences = this.visited(this.fencesWithNewDwells(rules, earlierNumber));
    if (fences.length === 0) return;
    const { clockMs } = this.source;
    const isWanted = marksOf(fences, coverage);
    // A visit that is not in its grace is in its fence, unless that is changing too. So few need be fetched.
    const isMoving =
      earlier !== coverage && coverage.changeFrom(earlier).edited.some((each) => isWanted[each]);
    const within = isMoving || this.unjudgedAtMs === clockMs ? undefined : coverage.only(fences);
    yield* this.withGates(
      overSlots(this.end, (slot) => {
        const place = positions.quickPlaceOf(slot);
        if (within !== undefined && isCell(place, within) && within.atCell(place) === NO_FENCES) return;
        let dueMs = Infinity;
        for (let visit = visits.first(slot), end = visit + visits.count(slot); visit < end; visit++) {
          if (isWanted[visits.fence(visit)] !== 1 || visits.isInGrace(visit)) continue;
          bill(fenceAccount(visits.fence(visit)));
          this.steps.skipDwellsBefore(visit, clockMs);
          dueMs = Math.min(dueMs, this.steps.nextDwellMs(visit));
          context.changed.touch(slot);
        }
        context.wheel.wakeBy(slot, dueMs);
      }),
    );
  }

  /**
   * Comes last: it judges new and edited fences against each subject's last position. Returns those in which it began
   * visits. `onJudged` is called whenever a subject has had all the exits and dwells that this gives it.
   */
  *rejudge(earlier: Coverage, onJudged: () => void): Steps<Set<number>> {
    const { context, visits } = this.parts;
    if (earlier === context.coverage) return new Set();
    const { edited, arrivals } = context.coverage.changeFrom(earlier);
    const visited = this.visited(edited);
    if (visited.length > 0) yield* this.judgeVisits(marksOf(visited, context.coverage), arrivals, onJudged);
    const countsBefore = [...arrivals.fences.keys()].map((fence) => [fence, visits.countIn(fence)]);
    if (arrivals.fences.size > 0) yield* this.findThoseInside(arrivals, marksOf(visited, context.coverage));
    yield* visits.compact();
    return new Set(countsBefore.flatMap(([fence, count]) => (visits.countIn(fence) > count ? fence : [])));
  }

  private get end(): number {
    return this.source.subjects.rows.end;
  }

  private judgeVisits(isEdited: Uint8Array, arrivals: FenceLists, onJudged: () => void): Steps {
    const { positions, visits } = this.parts;
    return this.withGates(
      overSlots(this.end, (slot) => {
        let around: number | undefined;
        for (let index = 0; index < visits.count(slot); index++) {
          const visit = visits.first(slot) + index;
          if (isEdited[visits.fence(visit)] !== 1) continue;
          around ??= positions.fencesAround(slot, arrivals);
          const isInside = around === UNKNOWN ? undefined : arrivals.includes(around, visits.fence(visit));
          if (this.judge(slot, visit, isInside)) index--;
        }
        if (around !== undefined) onJudged();
      }),
    );
  }

  /** Returns whether the visit has ended. */
  private judge(slot: number, visit: number, isInside: boolean | undefined): boolean {
    const { context, positions, visits } = this.parts;
    const { steps } = this;
    const { clockMs } = this.source;
    bill(fenceAccount(visits.fence(visit)));
    context.changed.touch(slot);
    positions.unsettle(slot);
    // A shortened grace or silence may be over already. Then the visit ends now, not in the past.
    const dueMs = steps.runTimers(slot, visit, clockMs - 1, clockMs);
    if (dueMs === Infinity) return true;
    context.wheel.wakeBy(slot, dueMs);
    if (!this.isFresh(slot, visits.fence(visit))) this.unjudgedAtMs = clockMs;
    else if (isInside === true) steps.stay(slot, visit, clockMs, clockMs - 1);
    else if (isInside === false) return steps.leave(slot, visit, clockMs, positions.timeMsOf(slot), clockMs);
    return false;
  }

  /** Only the fences that `hasVisits` marks can have a visit already. */
  private *findThoseInside(arrivals: FenceLists, hasVisits: Uint8Array): Steps {
    const { context, positions, visits } = this.parts;
    const mayBeInside = new Uint8Array(this.end);
    let growth = 0;
    yield* overSlots(this.end, (slot) => {
      const place = positions.quickPlaceOf(slot);
      const list = isCell(place, arrivals) ? arrivals.atCell(place) : NO_FENCES;
      if (list !== NO_FENCES) growth += visits.growthFor(slot, arrivals.lists[list]);
      if (list !== NO_FENCES || place === POINT) mayBeInside[slot] = 1;
    });

    const found = new Int32Array(arrivals.fences.size);
    const judge = (slot: number): void => {
      if (mayBeInside[slot] === 0) return;
      const around = positions.fencesAround(slot, arrivals);
      if (around === UNKNOWN) return;
      // Its next event must be judged afresh, even where its position is too old to begin a visit now.
      positions.unsettle(slot);
      const { lists } = arrivals;
      let count = 0;
      for (let at = around + 1; at <= around + lists[around]; at++) {
        const fence = lists[at];
        const hasOne = hasVisits[fence] === 1 && visits.find(slot, fence) !== NO_VISIT;
        if (!hasOne && this.isFresh(slot, fence)) found[count++] = fence;
      }
      if (count === 0) return;
      context.changed.touch(slot);
      this.steps.beginFound(slot, found, count, this.source.clockMs);
    };
    yield* this.withGates(
      visits.isWorthRebuilding(growth) ? visits.rebuild(growth, judge) : overSlots(this.end, judge),
    );
  }

  private isFresh(slot: number, fence: number): boolean {
    const { context, positions } = this.parts;
    return positions.timeMsOf(slot) + context.coverage.silenceMs[fence] > this.source.clockMs;
  }

  /** A dwell that some rule of the fence had already is being timed. */
  private fencesWithNewDwells(rules: readonly Rule[], earlierNumber: number): number[] {
    const { emitter, ladders } = this.parts.context;
    const { fenceNumbers } = emitter.config.book;
    const fences = new Set<number>();
    for (const rule of rules.filter(({ scenario }) => scenario.kind === 'dwell')) {
      for (const id of rule.subscription.body.params.fences ?? []) {
        const fence = fenceNumberOf(rule, id, emitter.config);
        const rung = ladders.get(fencePlace('dwell', fenceNumbers.keyOf(fence)))?.rungOf(rule);
        if (!rung?.hasRuleInForce(earlierNumber)) fences.add(fence);
      }
    }
    return [...fences];
  }

  private visited(fences: readonly number[]): number[] {
    return fences.filter((fence) => this.parts.visits.countIn(fence) > 0);
  }

  /** For a pass that asks the gates. Between two steps the rule book may change, and they with it. */
  private *withGates(pass: Steps): Steps {
    const { offers } = this.parts;
    offers.refresh(false);
    for (const _ of pass) {
      bill(SHARED);
      yield;
      offers.refresh(false);
    }
  }
}

/** A vacant slot may still have the place that it had in an earlier, longer table. */
const isCell = (place: number, { cells }: FenceLists): boolean => place >= 0 && place < cells.size;

/** By fence number: 1 for these fences, and 0 for the coverage's others. */
function marksOf(fences: readonly number[], coverage: Coverage): Uint8Array {
  const marks = new Uint8Array(coverage.graceMs.length);
  for (const fence of fences) marks[fence] = 1;
  return marks;
}
