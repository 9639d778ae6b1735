/**
 * How an archiver divides `WEIR_ARCHIVE_MEMORY_MB`:
 *
 *     │ its own process: archiving, merging, erasing │ a place │ a place │ a place │
 *
 * A place is a process that answers one inquiry at a time. DuckDB gets only part of each share, since its limit
 * covers neither Node nor all that DuckDB itself allocates.
 */
import type { ArchiverContext } from './context.ts';

const MIN_OWN_MB = 400;
const PLACE_MB = 500;
/** With fewer, one long question would hold up all others. */
const MIN_PLACES = 2;
/** Each has connections of its own. More memory than these need makes each larger. */
const MAX_PLACES = 8;
/** Node, DuckDB's code and Weir's, before any work. */
const BASE_MB = 130;
const DUCKDB_PART = 0.55;
const MIN_QUERY_MB = 96;

export interface MemoryPlan {
  placeCount: number;
  placeMb: number;
  /** DuckDB's limit in a place. */
  placeQueryMb: number;
  /** The same in the archiver's own process, where archiving and upkeep each have a database. */
  ownQueryMb: number;
}

export function planMemory(totalMb: number): MemoryPlan {
  const ownMb = Math.max(MIN_OWN_MB, totalMb / 4);
  const placeCount = Math.min(MAX_PLACES, Math.max(MIN_PLACES, Math.floor((totalMb - ownMb) / PLACE_MB)));
  const placeMb = Math.floor((totalMb - ownMb) / placeCount);
  const queryMb = (shareMb: number, databaseCount: number): number =>
    Math.max(MIN_QUERY_MB, Math.floor(((shareMb - BASE_MB) * DUCKDB_PART) / databaseCount));
  return { placeCount, placeMb, placeQueryMb: queryMb(placeMb, 1), ownQueryMb: queryMb(ownMb, 2) };
}

export const isOutOfMemory = (error: unknown): boolean =>
  error instanceof Error && error.message.startsWith('Out of Memory Error');

/** Very wide rows can leave DuckDB nothing to spill. The work is then begun again with twice the limit, up to the whole setting. */
export async function withEnoughMemory<Context extends ArchiverContext, T>(
  context: Context,
  work: (context: Context) => Promise<T>,
): Promise<T> {
  for (let { queryMemoryMb } = context; ; queryMemoryMb *= 2) {
    try {
      return await work({ ...context, queryMemoryMb });
    } catch (error) {
      if (!isOutOfMemory(error) || 2 * queryMemoryMb > context.settings.WEIR_ARCHIVE_MEMORY_MB) throw error;
    }
  }
}
