import { z } from 'zod';
import { KINDS } from './kinds.ts';

type KindBody = (typeof KINDS)[keyof typeof KINDS]['body'];

export const scenarioBody = z.discriminatedUnion(
  'kind',
  Object.values(KINDS).map(({ body }) => body) as [KindBody, ...KindBody[]],
);

export type Scenario = z.infer<typeof scenarioBody>;
export type ScenarioKind = Scenario['kind'];
export type VisitKind = {
  [Kind in ScenarioKind]: (typeof KINDS)[Kind]['isVisit'] extends true ? Kind : never;
}[ScenarioKind];
export type ScenarioOf<Kind extends ScenarioKind> = Extract<Scenario, { kind: Kind }>;

export function isVisitKind(kind: ScenarioKind): kind is VisitKind {
  return KINDS[kind].isVisit;
}

/** The event field whose values the scenario follows, if it has one. */
export function watchedField(scenario: Scenario): string | undefined {
  return 'field' in scenario ? scenario.field : undefined;
}
