import { passes } from '../../../shared/filter/evaluate.ts';
import type { Filter } from '../../../shared/filter/filter.ts';
import type { Scenario, VisitKind } from '../../../shared/model/scenario.ts';
import type { Event } from '../events/event.ts';
import type { EventFields } from '../events/event-fields.ts';
import type { Firing } from '../firing.ts';
import type { Ladder } from '../rules/ladder.ts';
import { compilePatterns, ownValuePlace, scenarioPlace } from '../rules/rule.ts';
import type { SubjectState } from '../state/block.ts';
import type { Tracker, TrackerContext } from './tracker.ts';

export type TrackedScenario = Exclude<Scenario, { kind: VisitKind }>;

/** Decimal amounts should add up as people expect: 0.1 + 0.2 reaches 0.3, and so does 3 × 0.1. */
export function roundOff(value: number): number {
  return Number.isInteger(value) ? value : Number(value.toPrecision(15));
}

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

  /** Offers the firing to the rules whose value lies from `low` to `high` and passes `crosses`. */
  protected offerCrossed(
    firing: Firing,
    low: number,
    high: number,
    crosses: (value: number) => boolean,
  ): void {
    const { emitter, ladders } = this.context;
    const { ladder } = this;
    if (ladder !== undefined) {
      for (let i = ladder.firstAbove(high) - 1; i >= 0 && ladder.rungs[i].level >= low; i--) {
        if (crosses(ladder.rungs[i].level)) emitter.offer(ladder.rungs[i]);
      }
    }
    for (const rung of ladders.get(this.ownValuePlace)?.rungs ?? []) {
      if (crosses(valueFor(firing, rung))) emitter.offer(rung);
    }
  }
}

/** A rule's value for the firing's subject. NaN, which crosses nothing, if it needs a tag that is missing. */
export function valueFor(firing: Firing, rule: { level: number; levelTag: string | null }): number {
  if (rule.levelTag === null) return rule.level;
  const own = firing.tags.field(rule.levelTag);
  return typeof own === 'number' ? roundOff(own * rule.level) : Number.NaN;
}
