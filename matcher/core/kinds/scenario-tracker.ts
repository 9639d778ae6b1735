import { passes } from '../../../shared/filter/evaluate.ts';
import type { Filter } from '../../../shared/filter/filter.ts';
import type { Scenario, VisitKind } from '../../../shared/model/scenario.ts';
import { type Crossing, isCrossed } from '../crossing.ts';
import type { Event } from '../events/event.ts';
import type { EventFields } from '../events/event-fields.ts';
import type { Firing } from '../firing.ts';
import type { Ladder } from '../rules/ladder.ts';
import { compilePatterns, ownValuePlace, scenarioPlace } from '../rules/rule.ts';
import type { SubjectState } from '../state/block.ts';
import type { Tracker, TrackerContext } from './tracker.ts';

export type TrackedScenario = Exclude<Scenario, { kind: VisitKind }>;

/** What the kinds that are not visits have in common: `where`, and the ladders of one scenario's rules. */
export abstract class ScenarioTracker<Body extends TrackedScenario> implements Tracker {
  abstract readonly state: readonly SubjectState[];
  protected readonly seesStaleEvents: boolean = false;
  protected readonly id: string;
  protected scenario: Body;
  protected readonly context: TrackerContext;
  private where: Filter;
  private readonly place: string;
  private readonly ownValuePlace: string;

  constructor(id: string, scenario: Body, context: TrackerContext) {
    this.id = id;
    this.scenario = scenario;
    this.context = context;
    this.where = compilePatterns(scenario.where);
    this.place = scenarioPlace(id);
    this.ownValuePlace = ownValuePlace(id);
  }

  redefine(scenario: Body): void {
    if (scenario === this.scenario) return;
    this.scenario = scenario;
    this.where = compilePatterns(scenario.where);
  }

  onEvent(slot: number, event: Event, origin: number | string): void {
    if (typeof origin === 'string' && !this.seesStaleEvents) return;
    if (this.sees(event.fields)) this.observe(slot, event, origin);
  }

  /** A remembered event may have passed an earlier `where`, so ask again before making a match of it. */
  protected sees(fields: EventFields): boolean {
    return this.where.patterns.length === 0 || passes(this.where, { event: fields.object });
  }

  protected abstract observe(slot: number, event: Event, origin: number | string): void;

  protected get ladder(): Ladder | undefined {
    return this.context.ladders.get(this.place);
  }

  /** Offers the firing to the rules whose value is crossed. */
  protected offerCrossed(firing: Firing, crossing: Crossing): void {
    const { emitter, ladders } = this.context;
    const { ladder } = this;
    firing.crossing = crossing;
    if (ladder !== undefined) {
      for (
        let i = ladder.firstAbove(crossing.high) - 1;
        i >= 0 && ladder.rungs[i].level >= crossing.low;
        i--
      ) {
        if (isCrossed(ladder.rungs[i].level, crossing)) emitter.offer(ladder.rungs[i]);
      }
    }
    for (const rung of ladders.get(this.ownValuePlace)?.rungs ?? []) {
      if (emitter.mayCross(rung, crossing)) emitter.offer(rung);
    }
  }
}
