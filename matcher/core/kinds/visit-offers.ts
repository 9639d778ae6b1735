import type { Emitter } from '../emitter.ts';
import type { Firing, Phase } from '../firing.ts';
import { type Caller, type FenceGates, NO_GATE } from '../rules/fence-gates.ts';
import { Rung } from '../rules/ladder.ts';
import type { Rule } from '../rules/rule.ts';
import { Sketcher } from '../rules/sketcher.ts';
import { ROWS } from '../state/subject-rows.ts';
import type { Subjects } from '../state/subjects.ts';
import type { VisitTable } from '../state/visit-table.ts';
import type { TrackerContext } from './tracker.ts';

const { ROW_WORDS, SKETCH } = ROWS;

/** Puts what happens in a visit before the rules: first their gates, and only then the emitter. */
export class VisitOffers {
  private readonly context: TrackerContext;
  private readonly emitter: Emitter;
  private readonly gates: FenceGates;
  private readonly subjects: Subjects;
  private readonly visits: VisitTable;
  private readonly passed: (Rule | Rung)[] = [];
  private readonly caller: Caller;

  constructor(context: TrackerContext, gates: FenceGates, subjects: Subjects, visits: VisitTable) {
    const { emitter } = context;
    this.context = context;
    this.emitter = emitter;
    this.gates = gates;
    this.subjects = subjects;
    this.visits = visits;
    const sketcher = new Sketcher(gates.refresh(), emitter.config.tags);
    this.caller = { table: subjects.table, slot: 0, words: subjects.rows.words, sketch: 0, sketcher };
  }

  /** Catches up with the rule book, and with new tags if `haveTagsChanged`. */
  refresh(haveTagsChanged: boolean): void {
    const sketch = this.gates.refresh();
    if (sketch === this.caller.sketcher.sketch && !haveTagsChanged) return;
    this.caller.sketcher = new Sketcher(sketch, this.emitter.config.tags);
    const { words, end } = this.subjects.rows;
    for (let slot = 0; slot < end; slot++) words[slot * ROW_WORDS + SKETCH] = 0;
  }

  /** Whether some rule behind the gate may want the subject. If so, `describe` and then `offer` must follow. */
  isWanted(gate: number, slot: number): boolean {
    if (gate === NO_GATE) return false;
    const { rows, table } = this.subjects;
    const { caller } = this;
    caller.slot = slot;
    caller.words = rows.words;
    caller.sketch = slot * ROW_WORDS + SKETCH;
    if (rows.words[caller.sketch] === 0) caller.sketcher.draw(table.keyAt(slot), rows.words, caller.sketch);
    this.gates.pass(gate, caller, this.passed);
    return this.passed.length > 0;
  }

  describe(slot: number, visit: number, timeMs: number, phase: Phase): Firing {
    const { visits, emitter } = this;
    const origin = visits.origin(visit);
    const firing = emitter.begin(slot, timeMs, phase, visits.fields(visit), origin);
    firing.fence = this.context.coverage.fences.get(visits.fence(visit))?.config.id;
    if (firing.fence === undefined) throw new Error('a visit has outlived its fence');
    firing.enteredAtMs = visits.enteredAtMs(visit);
    firing.lastSeenAtMs = visits.lastSeenAtMs(slot, visit);
    firing.leftAtMs = visits.leftAtMs(slot, visit);
    firing.alreadyInside = origin < 0;
    return firing;
  }

  offer(): void {
    for (const target of this.passed) {
      if (target instanceof Rung) this.emitter.offer(target);
      else this.emitter.offerTo(target);
    }
    this.passed.length = 0;
  }
}
