import type { ScenarioOf } from '../../../shared/model/scenario.ts';
import type { Event } from '../events/event.ts';
import { PHASE } from '../firing.ts';
import { ScenarioTracker } from './scenario-tracker.ts';

export class EveryEvent extends ScenarioTracker<ScenarioOf<'event'>> {
  readonly state = [];
  protected override readonly seesStaleEvents = true;

  protected observe(slot: number, event: Event, origin: number | string): void {
    const rung = this.ladder?.groundRung();
    if (rung === undefined) return;
    this.context.emitter.begin(slot, event.timeMs, PHASE.event, event.fields, origin);
    this.context.emitter.offer(rung);
  }
}
