import type { ScenarioOf } from '../../../shared/model/scenario.ts';
import type { Event } from '../events/event.ts';
import { PHASE } from '../firing.ts';
import type { Inspection } from '../inspection.ts';
import type { Rule } from '../rules/rule.ts';
import { Silences } from '../state/silences.ts';
import { overSlots, type Steps } from '../state/steps.ts';
import { subscribedLifetimesOf } from '../state/subscribed-lifetimes.ts';
import { ScenarioTracker } from './scenario-tracker.ts';
import { secondsPassed } from './tracker.ts';

export class Absences extends ScenarioTracker<ScenarioOf<'absence'>> {
  private readonly silences = new Silences(() =>
    subscribedLifetimesOf(this.context.emitter.config).longSilencesMs.get(this.id),
  );
  readonly state = [this.silences];

  inspect(slot: number, clockMs: number): Inspection['last'] {
    return this.silences.inspect(slot, clockMs);
  }

  protected observe(slot: number, event: Event): void {
    const { silences } = this;
    // A late twin of the last event starts no new silence, or the same one would be reported twice.
    if (!silences.holds(slot) || silences.timeMsOf(slot) < event.timeMs) silences.setSeconds(slot, 0);
    silences.set(slot, event.timeMs, event.fields);
    this.context.wheel.wakeBy(slot, this.fireTimers(slot, -Infinity));
  }

  fireTimers(slot: number, throughMs: number): number {
    const { silences, ladder } = this;
    const { emitter } = this.context;
    if (ladder === undefined || !silences.holds(slot)) return Infinity;
    const lastMs = silences.timeMsOf(slot);
    for (;;) {
      const rung = ladder.nextAbove(silences.secondsOf(slot), emitter.config.number);
      if (rung === undefined) return Infinity;
      const dueMs = lastMs + rung.level * 1000;
      if (dueMs > throughMs) return dueMs;
      silences.setSeconds(slot, rung.level);
      if (!this.sees(silences.fieldsOf(slot))) continue;
      emitter.begin(slot, dueMs, PHASE.timer, silences.fieldsOf(slot), lastMs);
      emitter.offer(rung);
    }
  }

  *onRulesAdded(rules: readonly Rule[], clockMs: number): Steps {
    if (!rules.some(({ subscription }) => subscription.body.scenario === this.id)) return;
    const { silences, context } = this;
    yield* overSlots(silences.end, (slot) => {
      if (!silences.holds(slot)) return;
      const passed = secondsPassed(silences.timeMsOf(slot), clockMs);
      silences.setSeconds(slot, Math.max(silences.secondsOf(slot), passed));
      context.wheel.wakeBy(slot, this.fireTimers(slot, -Infinity));
    });
    context.changed.touchAll(silences.end);
  }
}
