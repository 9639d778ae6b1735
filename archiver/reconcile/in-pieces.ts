import { EVENT_ORDER } from '../archive/tables.ts';
import type { ArchiverContext } from '../context.ts';
import { rowPieces } from '../pieces.ts';
import type { SourceTables } from './source-tables.ts';

/** So that a piece's sorts and joins mostly fit in DuckDB's memory. */
const ROWS_PER_MB = 1500;

/**
 * Runs `work` for some subjects at a time. `whole` gives rows by the name of a table, and under that name `work` finds
 * its subjects' share of them, with events numbered by `seq` in the order of their time. The tables that it makes go
 * with the piece, unless their names begin with `main.`.
 */
export async function inPieces(
  { context, tables }: { context: Pick<ArchiverContext, 'queryMemoryMb'>; tables: SourceTables },
  whole: Record<string, string>,
  work: (piece: SourceTables) => Promise<void>,
): Promise<void> {
  const { workspace } = tables;
  for (const isOfPiece of await rowPieces(
    workspace,
    Object.values(whole),
    ROWS_PER_MB * context.queryMemoryMb,
  )) {
    await workspace.run("CREATE SCHEMA piece; SET search_path = 'piece,main'");
    for (const [name, rows] of Object.entries(whole)) {
      const seq = name === 'matches' ? '' : `, row_number() OVER (ORDER BY ${EVENT_ORDER}) AS seq`;
      await workspace.run(`CREATE TABLE piece.${name} AS SELECT * ${seq} FROM ${rows} WHERE ${isOfPiece}`);
    }
    await work(tables.forPiece());
    await workspace.run('RESET search_path; DROP SCHEMA piece CASCADE');
  }
}
