import type { ScenarioOf } from '../../../shared/model/scenario.ts';
import type { Crossing } from '../crossing.ts';
import type { Event } from '../events/event.ts';
import { PHASE } from '../firing.ts';
import type { Inspection } from '../inspection.ts';
import { LastEvents } from '../state/last-events.ts';
import { ScenarioTracker } from './scenario-tracker.ts';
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
    const { field } = this.scenario;
    const reading = event.fields.valueOrNull(field);
    if (typeof reading !== 'number') return;
    const previous = this.readingIn(this.last, slot, event.timeMs);
    this.last.set(slot, event.timeMs, event.fields);

    const crossing = this.crossingOf(previous, reading);
    if (crossing.low >= crossing.high) return;
    const firing = this.context.emitter.begin(slot, event.timeMs, PHASE.event, event.fields, origin);
    if (previous !== undefined) firing.previous = { [field]: previous };
    this.offerCrossed(firing, crossing);
  }

  announce({ rule, timeMs, clockMs, sinceMs, origin }: Announcement): void {
    const { emitter, changed } = this.context;
    const { last, toldEarly } = this;
    for (let slot = 0; slot < last.end; slot++) {
      const reading = this.readingIn(last, slot, timeMs);
      if (reading === undefined || last.timeMsOf(slot) < sinceMs || !this.sees(last.fieldsOf(slot))) continue;
      const firing = emitter.begin(slot, timeMs, PHASE.present, last.fieldsOf(slot), origin);
      const told = this.readingIn(toldEarly, slot, timeMs);
      const isTold = told !== undefined && toldEarly.timeMsOf(slot) === sinceMs;
      firing.crossing = this.crossingOf(isTold ? told : undefined, reading);
      if (!emitter.mayCross(rule, firing.crossing)) continue;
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

  /** The values that `reading` is beyond and `before` was not. With no reading before, it was beyond none. */
  private crossingOf(before: number | undefined, reading: number): Crossing {
    return this.scenario.direction === 'above'
      ? { low: before ?? -Infinity, high: reading, includes: 'low' }
      : { low: reading, high: before ?? Infinity, includes: 'high' };
  }
}
