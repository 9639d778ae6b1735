import { InputError } from '../input-error.ts';
import { didYouMean } from '../near-name.ts';
import { checkPattern } from './check-pattern.ts';
import { KINDS } from './kinds.ts';
import { matchShape } from './match-schema.ts';
import { isVisitKind, type Scenario, watchedField } from './scenario.ts';
import { hasPosition, type Source } from './source.ts';
import { ALL_GRANTS } from './subscriber.ts';
import type { TagCatalog } from './tag-catalog.ts';

export interface ScenarioContext {
  source: Source;
  tags: TagCatalog;
}

/** Throws an InputError if the scenario does not fit its source and the tags that exist. */
export function checkScenario(scenario: Scenario, { source, tags }: ScenarioContext): void {
  if (isVisitKind(scenario.kind) && !hasPosition(source)) {
    const message = `"${scenario.source}" has no cell, or lon and lat, which ${scenario.kind} needs`;
    throw new InputError(message, ['source']);
  }
  const fields = new Map(Object.entries(source.fields));
  const field = watchedField(scenario);
  if (field !== undefined) {
    const type = fields.get(field);
    if (type === undefined) {
      const hint = didYouMean(field, fields.keys());
      throw new InputError(`"${field}" is not in the fields of "${scenario.source}"${hint}`, ['field']);
    }
    if (KINDS[scenario.kind].followsNumber && type !== 'number') {
      throw new InputError(`"${field}" is a ${type} field, and ${scenario.kind} needs a number`, ['field']);
    }
  }
  if ('where' in scenario) checkPattern('where', scenario.where, new Map([['event', fields]]));
  checkPattern('filter', scenario.filter, matchShape(scenario, { source, tags, grants: ALL_GRANTS }));
}
