import { z } from 'zod';
import { description, id, name, pattern } from './primitives.ts';

const common = { description: description.optional(), source: id, filter: pattern.optional() };
const selective = { ...common, where: pattern.optional() };

export const scenarioBody = z.discriminatedUnion('kind', [
  z.strictObject({ ...common, kind: z.literal('enter') }),
  z.strictObject({ ...common, kind: z.literal('dwell') }),
  z.strictObject({ ...common, kind: z.literal('exit') }),
  z.strictObject({ ...selective, kind: z.literal('event') }),
  z.strictObject({
    ...selective,
    kind: z.literal('change'),
    field: name,
    fireOnFirst: z.boolean().default(false),
  }),
  z.strictObject({
    ...selective,
    kind: z.literal('threshold'),
    field: name,
    direction: z.enum(['above', 'below']),
  }),
  z.strictObject({
    ...selective,
    kind: z.literal('total'),
    field: name.optional(),
    period: z.enum(['day', 'month']),
  }),
  z.strictObject({ ...selective, kind: z.literal('absence') }),
]);

export type Scenario = z.infer<typeof scenarioBody>;
export type ScenarioKind = Scenario['kind'];
export type VisitKind = 'enter' | 'dwell' | 'exit';
export type ScenarioOf<Kind extends ScenarioKind> = Extract<Scenario, { kind: Kind }>;

export function isVisitKind(kind: ScenarioKind): kind is VisitKind {
  return kind === 'enter' || kind === 'dwell' || kind === 'exit';
}

/** The event field whose values the scenario follows, if it has one. */
export function watchedField(scenario: Scenario): string | undefined {
  return 'field' in scenario ? scenario.field : undefined;
}
