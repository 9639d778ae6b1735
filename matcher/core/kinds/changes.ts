import { isDeepStrictEqual } from 'node:util';
import { composed } from '../../../shared/composed-text.ts';
import type { ScenarioOf } from '../../../shared/model/scenario.ts';
import type { Event } from '../events/event.ts';
import { PHASE } from '../firing.ts';
import type { Inspection } from '../inspection.ts';
import { LastChanges } from '../state/last-changes.ts';
import { ScenarioTracker } from './scenario-tracker.ts';

export class Changes extends ScenarioTracker<ScenarioOf<'change'>> {
  private readonly last = new LastChanges();
  readonly state = [this.last];

  inspect(slot: number, clockMs: number): Inspection['last'] {
    return this.last.inspect(slot, clockMs, this.scenario.field);
  }

  protected observe(slot: number, event: Event, origin: number | string): void {
    const { field, fireOnFirst } = this.scenario;
    const value = event.fields.valueOrNull(field);
    if (value === null) return;
    const previous = this.last.hasAt(slot, event.timeMs) ? this.last.fieldsOf(slot).valueOrNull(field) : null;
    this.last.noteReading(slot, event.timeMs);
    if (value === previous || (typeof value === 'object' && isDeepStrictEqual(value, previous))) return;
    if (typeof value === 'string' && typeof previous === 'string' && composed(value) === composed(previous))
      return;
    this.last.set(slot, event.timeMs, event.fields);

    const rung = this.ladder?.groundRung();
    if (rung === undefined || (previous === null && !fireOnFirst)) return;
    const firing = this.context.emitter.begin(slot, event.timeMs, PHASE.event, event.fields, origin);
    if (previous !== null) firing.previous = { [field]: previous };
    this.context.emitter.offer(rung);
  }
}
