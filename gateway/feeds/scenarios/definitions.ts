import type { Queryable } from '../../../shared/database/database.ts';
import type { Scenario } from '../../../shared/model/scenario.ts';
import type { Source } from '../../../shared/model/source.ts';
import type { TagCatalog } from '../../../shared/model/tag-catalog.ts';
import { tagCatalog } from '../../../shared/tags/catalog.ts';

interface Entry<Body> {
  serial: number;
  body: Body;
}

/** All that admins have defined. It is small: tens of sources and scenarios. */
export interface Definitions {
  sources: ReadonlyMap<string, Entry<Source>>;
  scenarios: ReadonlyMap<string, Entry<Scenario>>;
  tags: TagCatalog;
}

/** Read it in a snapshot or a config change, so that every scenario's source is in it. */
export async function loadDefinitions(tx: Queryable): Promise<Definitions> {
  const rows = await tx.query<Entry<Source & Scenario> & { kind: string; id: string }>(
    `SELECT 'source' AS kind, id, serial, body FROM sources
     UNION ALL SELECT 'scenario', id, serial, body FROM scenarios ORDER BY id`,
  );
  const entriesOf = (wanted: string): Map<string, Entry<Source & Scenario>> =>
    new Map(rows.flatMap(({ kind, ...entry }) => (kind === wanted ? [[entry.id, entry]] : [])));
  return { sources: entriesOf('source'), scenarios: entriesOf('scenario'), tags: await tagCatalog(tx) };
}

export interface ScenarioRules {
  scenario: Scenario;
  source: Source;
  sourceSerial: number;
  tags: Definitions['tags'];
}

/** The scenario must exist. */
export function rulesOf({ sources, scenarios, tags }: Definitions, scenarioId: string): ScenarioRules {
  const scenario = scenarios.get(scenarioId)?.body;
  const source = scenario && sources.get(scenario.source);
  if (!scenario || !source)
    throw new Error(`the definitions lacks the scenario "${scenarioId}" or its source`);
  return { scenario, source: source.body, sourceSerial: source.serial, tags };
}
