import type { ScenarioOf } from '../../../shared/model/scenario.ts';
import type { Crossing } from '../crossing.ts';
import type { Event } from '../events/event.ts';
import { PHASE } from '../firing.ts';
import type { Inspection } from '../inspection.ts';
import type { Rule } from '../rules/rule.ts';
import { EarlyReadings } from '../state/early-readings.ts';
import { LastEvents } from '../state/last-events.ts';
import { ScenarioTracker } from './scenario-tracker.ts';
import type { Announced, Announcer, PresentFinder } from './tracker.ts';

export class Thresholds extends ScenarioTracker<ScenarioOf<'threshold'>> {
  private readonly last = new LastEvents('reading');
  private readonly early = new EarlyReadings(() => this.scenario.field);
  readonly state = [this.last, this.early];
  readonly present: Announcer = this;

  inspect(slot: number, clockMs: number): Inspection['last'] {
    return this.last.inspect(slot, clockMs, this.scenario.field);
  }

  protected observe(slot: number, event: Event, origin: number | string): void {
    const { field } = this.scenario;
    const reading = event.fields.valueOrNull(field);
    if (typeof reading !== 'number') return;
    const previous = this.readingAt(slot, event.timeMs);
    for (const clockMs of this.context.earlyClocksOf(this.id)) this.early.keep(slot, clockMs, previous);
    this.last.set(slot, event.timeMs, event.fields);

    const crossing = this.crossingOf(previous, reading);
    if (crossing.low >= crossing.high) return;
    const firing = this.context.emitter.begin(slot, event.timeMs, PHASE.event, event.fields, origin);
    if (previous !== undefined) firing.previous = { [field]: previous };
    this.offerCrossed(firing, crossing);
  }

  finderFor<Each extends Announced>(_rule: Rule, announcements: readonly Each[]): PresentFinder<Each> {
    const { last, early } = this;
    return (slot, onFound) => {
      for (const announcement of announcements) {
        const { timeMs, sinceMs, origin } = announcement;
        const reading = this.readingAt(slot, timeMs);
        if (reading === undefined || last.timeMsOf(slot) < sinceMs || !this.sees(last.fieldsOf(slot)))
          continue;
        const firing = this.context.emitter.begin(slot, timeMs, PHASE.present, last.fieldsOf(slot), origin);
        // A newer reading that is still beyond is no news to those who were told early.
        firing.crossing = this.crossingOf(early.get(slot, sinceMs), reading);
        onFound(announcement, firing);
      }
    };
  }

  onAnnounced(): void {
    this.early.keepOnly(this.context.earlyClocksOf(this.id));
  }

  private readingAt(slot: number, timeMs: number): number | undefined {
    const { last } = this;
    const reading = last.hasAt(slot, timeMs) ? last.fieldsOf(slot).valueOrNull(this.scenario.field) : null;
    return typeof reading === 'number' ? reading : undefined;
  }

  /** The values that `reading` is beyond and `before` was not. With no reading before, it was beyond none. */
  private crossingOf(before: number | undefined, reading: number): Crossing {
    return this.scenario.direction === 'above'
      ? { low: before ?? -Infinity, high: reading, includes: 'low' }
      : { low: reading, high: before ?? Infinity, includes: 'high' };
  }
}
