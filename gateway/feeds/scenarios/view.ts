import { z } from 'zod';
import { KINDS } from '../../../shared/model/kinds.ts';
import { matchSchema } from '../../../shared/model/match-schema.ts';
import { id } from '../../../shared/model/primitives.ts';
import { scenarioBody, watchedField } from '../../../shared/model/scenario.ts';
import { ALL_GRANTS, type Grants, grantedFields } from '../../../shared/model/subscriber.ts';
import { jsonSchema } from '../../http/api.ts';
import { type Definitions, rulesOf } from './definitions.ts';

export const scenarioView = z
  .looseObject({
    id,
    source: id,
    kind: z.enum(scenarioBody.options.map(({ shape }) => shape.kind.value)),
    paramsSchema: jsonSchema,
    matchSchema: jsonSchema,
  })
  .describe("The scenario's settings, and the JSON Schemas of a subscription's params and of its matches");

/** `grants` are the subscriber's; an admin has none, and sees everything. */
export function viewScenario(
  definitions: Definitions,
  id: string,
  grants?: Grants,
): z.infer<typeof scenarioView> {
  const rules = rulesOf(definitions, id);
  const { scenario, source } = rules;
  const watched = watchedField(scenario);
  // An admin's patterns may name any field or tag, so a subscriber sees none of them.
  const hidden = grants && {
    filter: undefined,
    where: undefined,
    field: grantedFields(source, grants).find((field) => field === watched),
  };
  return {
    id,
    ...scenario,
    ...hidden,
    paramsSchema: z.toJSONSchema(KINDS[scenario.kind].params, { io: 'input' }),
    matchSchema: matchSchema(id, scenario, { ...rules, grants: grants ?? ALL_GRANTS }),
  };
}
