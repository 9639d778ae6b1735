import type { ScenarioOf } from '../../../shared/model/scenario.ts';
import type { Event } from '../events/event.ts';
import { PHASE } from '../firing.ts';
import { LastEvents } from '../state/last-events.ts';
import { ScenarioTracker, valueFor } from './scenario-tracker.ts';
import type { Announcement } from './tracker.ts';

export class Thresholds extends ScenarioTracker<ScenarioOf<'threshold'>> {
  private readonly last = new LastEvents();
  readonly state = [this.last];

  protected observe(slot: number, event: Event, origin: number | string): void {
    const { field, direction } = this.scenario;
    const reading = event.fields.valueOrNull(field);
    if (typeof reading !== 'number') return;
    const previous = this.lastReading(slot);
    this.last.set(slot, event.timeMs, event.fields);

    // With no previous reading, the subject comes from beyond no value at all.
    const before = previous ?? (direction === 'above' ? -Infinity : Infinity);
    if (!this.isBeyond(reading, before)) return;
    const firing = this.context.emitter.begin(slot, event.timeMs, PHASE.event, event.fields, origin);
    if (previous !== undefined) firing.previous = { [field]: previous };
    this.offerCrossed(
      firing,
      Math.min(before, reading),
      Math.max(before, reading),
      (value) => this.isBeyond(reading, value) && !this.isBeyond(before, value),
    );
  }

  announce({ rule, timeMs, sinceMs, origin }: Announcement): void {
    const { emitter } = this.context;
    for (let slot = 0; slot < this.last.end; slot++) {
      const reading = this.lastReading(slot);
      if (reading === undefined || this.last.timeMsOf(slot) < sinceMs) continue;
      const firing = emitter.begin(slot, timeMs, PHASE.present, this.last.fieldsOf(slot), origin);
      if (this.isBeyond(reading, valueFor(firing, rule))) emitter.offerTo(rule);
    }
  }

  private lastReading(slot: number): number | undefined {
    const reading = this.last.has(slot) ? this.last.fieldsOf(slot).valueOrNull(this.scenario.field) : null;
    return typeof reading === 'number' ? reading : undefined;
  }

  private isBeyond(reading: number, value: number): boolean {
    return this.scenario.direction === 'above' ? reading > value : reading < value;
  }
}
