/** Only those who were seen in a fence can have had a visit to it, so the others' events need not be loaded. */
import { ownedKey } from '../../shared/config/change.ts';
import { columnsOf } from '../archive/tables.ts';
import { inPieces } from './in-pieces.ts';
import { placesIn, positionsTable } from './places.ts';
import { isOfVisits, type RuleVersion } from './rules.ts';

/**
 * SQL that holds for the rows of all whom the rules may have matched, given the files and the condition of the events
 * that are judged. Whoever has an event at a point counts.
 */
export async function mayMatchSql(
  archived: Parameters<typeof inPieces>[0],
  rules: readonly RuleVersion[],
  keys: readonly string[],
  where: string,
): Promise<string> {
  if (!rules.every(({ scenario }) => isOfVisits(scenario.body))) return 'true';
  const { workspace, versions } = archived.tables;
  const fenceKeys = rules.flatMap(({ subscription: { subscriber, body } }) =>
    (body.params.fences ?? []).map((id) => ownedKey(subscriber, id)),
  );
  await workspace.run(`
    CREATE OR REPLACE TABLE fence_cells (cell VARCHAR);
    CREATE OR REPLACE TABLE no_events (${columnsOf('events')})`);
  await inPieces(archived, { events: 'main.no_events' }, async (piece) => {
    await positionsTable(piece);
    for (const fence of [...new Set(fenceKeys)].flatMap((key) => versions.of('fence', key))) {
      if (!piece.wasInForce(fence)) continue;
      const places = await placesIn(fence.value.area, piece);
      await workspace.run(`INSERT INTO main.fence_cells SELECT cell FROM places WHERE place IN (${places})`);
    }
  });
  await workspace.queryFiles('visitors', 'subject VARCHAR', keys, {
    where: `${where} AND (lon IS NOT NULL OR cell IN (FROM fence_cells))`,
    queryOf: (rows) => `SELECT DISTINCT subject ${rows}`,
  });
  return 'subject IN (FROM visitors)';
}
