import type { ScenarioOf } from '../../../shared/model/scenario.ts';
import { calendarOf } from '../../../shared/time/calendar.ts';
import type { Event } from '../events/event.ts';
import { PHASE } from '../firing.ts';
import type { Inspection } from '../inspection.ts';
import { roundOff } from '../round-off.ts';
import { PeriodSums } from '../state/period-sums.ts';
import { ScenarioTracker } from './scenario-tracker.ts';

export class Totals extends ScenarioTracker<ScenarioOf<'total'>> {
  private readonly sums = new PeriodSums();
  readonly state = [this.sums];
  protected override readonly seesStaleEvents = true;

  inspect(slot: number, clockMs: number): Inspection['last'] {
    const period = calendarOf(this.context.source.timeZone)[this.scenario.period](clockMs - 1);
    return { timeMs: clockMs, value: this.sums.sumIn(slot, period) };
  }

  protected observe(slot: number, event: Event, origin: number | string): void {
    const { field, period } = this.scenario;
    const amount = field === undefined ? 1 : event.fields.valueOrNull(field);
    if (typeof amount !== 'number') return;
    this.sums.noteEvent(slot, event.timeMs);
    const place = this.sums.locate(slot, calendarOf(this.context.source.timeZone)[period](event.timeMs));
    if (place < 0) return;
    const before = this.sums.sumAt(place);
    const total = roundOff(before + amount);
    this.sums.setSumAt(place, total);
    if (total <= before) return;

    const firing = this.context.emitter.begin(slot, event.timeMs, PHASE.event, event.fields, origin);
    firing.total = total;
    this.offerCrossed(firing, { low: before, high: total, includes: 'high' });
  }
}
