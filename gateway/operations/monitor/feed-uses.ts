/** What rules take from each source. A fault in what nothing reads is no fault. */
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Queryable } from '../../../shared/database/database.ts';
import { fieldPaths } from '../../../shared/filter/filter.ts';
import { parseFilter } from '../../../shared/filter/parse-pattern.ts';
import type { JsonObject } from '../../../shared/json.ts';

const MAX_FILTERS_READ = 1000;

export interface FeedUse {
  /** Fences have cells to hold, or a subscription waits for them to. */
  needsPositions: boolean;
  /** Dotted paths within the event. */
  pathsRead: string[];
}

function eventPathsOf(pattern: JsonObject | null | undefined): string[] {
  if (!pattern || Object.keys(pattern).length === 0) return [];
  return fieldPaths(parseFilter(pattern)).flatMap(([root, ...rest]) =>
    root === 'event' ? rest.join('.') : [],
  );
}

export async function loadFeedUse(db: Queryable, source: string): Promise<FeedUse> {
  const running =
    "subscriptions JOIN scenarios ON scenarios.id = scenario WHERE source = $1 AND state = 'running'";
  const [{ needsPositions }] = await db.query<{ needsPositions: boolean }>(
    `SELECT EXISTS (SELECT FROM cell_table) OR EXISTS (SELECT FROM ${running} AND fences <> '{}') AS "needsPositions"`,
    [source],
  );
  const definitions = await db.query<{ body: { field?: string; where?: JsonObject; filter?: JsonObject } }>(
    `SELECT body FROM scenarios WHERE source = $1 UNION ALL SELECT body FROM live_tags WHERE source = $1
     UNION ALL (SELECT subscriptions.body FROM ${running} LIMIT $2)`,
    [source, MAX_FILTERS_READ],
  );
  const paths = new Set<string>();
  for (const { body } of definitions) {
    for (const path of [body.field ?? [], eventPathsOf(body.where), eventPathsOf(body.filter)].flat())
      paths.add(path);
    // A thousand long filters take seconds, and requests are being served meanwhile.
    await nextTurn();
  }
  return { needsPositions, pathsRead: [...paths] };
}
