/**
 * A granted area may take megabytes, and most of a subscriber's requests read its grants. So large grants are parsed
 * once for each version, and all readers share the result, which nobody may change.
 */
import { createHash } from 'node:crypto';
import type { Queryable } from '../../../shared/database/database.ts';
import type { Grants } from '../../../shared/model/subscriber.ts';

const LARGE_STORED_BYTES = 16_384;
const MAX_KEPT = 100;

/** Selects a `GrantsRow` from `subscribers`, with its id. */
export const GRANTS_COLUMNS = `grants_digest AS "grantsDigest",
  CASE WHEN pg_column_size(grants) < ${LARGE_STORED_BYTES} THEN grants END AS grants`;

export interface GrantsRow {
  id: string;
  grantsDigest: string;
  /** Null if they are large. */
  grants: Grants | null;
}

/** By subscriber. */
const kept = new Map<string, { digest: string; grants: Grants }>();

/** Outside a snapshot or the config lock, large grants may be newer than the row. */
export async function grantsIn(db: Queryable, { id, grantsDigest, grants }: GrantsRow): Promise<Grants> {
  if (grants !== null) return grants;
  let version = kept.get(id);
  if (version?.digest !== grantsDigest) {
    [version] = await db.query<{ digest: string; grants: Grants }>(
      'SELECT grants_digest AS digest, grants FROM subscribers WHERE id = $1',
      [id],
    );
    if (kept.size >= MAX_KEPT) kept.clear();
    kept.set(id, version);
  }
  return version.grants;
}

interface WrittenArea {
  json: string;
  digest: string;
}

const writtenAreas = new WeakMap<object, WrittenArea>();

export function writtenArea(area: NonNullable<Grants['area']>): WrittenArea {
  let written = writtenAreas.get(area);
  if (written === undefined) {
    const json = JSON.stringify(area);
    written = { json, digest: createHash('sha256').update(json).digest('base64url') };
    writtenAreas.set(area, written);
  }
  return written;
}
