import type { ScenarioOf } from '../../../shared/model/scenario.ts';
import type { Event } from '../events/event.ts';
import { PHASE } from '../firing.ts';
import type { Inspection } from '../inspection.ts';
import { LastEvents } from '../state/last-events.ts';
import { ScenarioTracker, valueFor } from './scenario-tracker.ts';
import type { Announcement } from './tracker.ts';

export class Thresholds extends ScenarioTracker<ScenarioOf<'threshold'>> {
  private readonly last = new LastEvents('reading');
  /** Readings announced in a stall, with its clock, so that a newer one that is still beyond is no news. */
  private readonly toldEarly = new LastEvents('told-early');
  readonly state = [this.last, this.toldEarly];

  inspect(slot: number, clockMs: number): Inspection['last'] {
    return this.last.inspect(slot, clockMs, this.scenario.field);
  }

  protected observe(slot: number, event: Event, origin: number | string): void {
    const { field, direction } = this.scenario;
    const reading = event.fields.valueOrNull(field);
    if (typeof reading !== 'number') return;
    const previous = this.readingIn(this.last, slot, event.timeMs);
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

  announce({ rule, timeMs, clockMs, sinceMs, origin }: Announcement): void {
    const { emitter, changed } = this.context;
    const { last, toldEarly } = this;
    for (let slot = 0; slot < last.end; slot++) {
      const reading = this.readingIn(last, slot, timeMs);
      if (reading === undefined || last.timeMsOf(slot) < sinceMs || !this.sees(last.fieldsOf(slot))) continue;
      const firing = emitter.begin(slot, timeMs, PHASE.present, last.fieldsOf(slot), origin);
      const value = valueFor(firing, rule);
      if (!this.isBeyond(reading, value)) continue;
      const told = this.readingIn(toldEarly, slot, timeMs);
      if (told !== undefined && toldEarly.timeMsOf(slot) === sinceMs && this.isBeyond(told, value)) continue;
      emitter.offerTo(rule);
      if (clockMs === timeMs) continue;
      toldEarly.set(slot, clockMs, last.fieldsOf(slot));
      changed.touch(slot);
    }
  }

  private readingIn(events: LastEvents, slot: number, timeMs: number): number | undefined {
    const reading = events.hasAt(slot, timeMs)
      ? events.fieldsOf(slot).valueOrNull(this.scenario.field)
      : null;
    return typeof reading === 'number' ? reading : undefined;
  }

  private isBeyond(reading: number, value: number): boolean {
    return this.scenario.direction === 'above' ? reading > value : reading < value;
  }
}
