import type { SourceConfig } from '../../../shared/config/change.ts';
import type { ConfigTransaction } from '../../../shared/database/change-config.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import { seal, unseal } from '../../../shared/sealing/seal.ts';
import { convertPasswords } from '../../../shared/sealing/secrets.ts';
import { notFound } from '../../http/problem.ts';

export interface StoredSource extends Required<SourceConfig> {
  /** No record with an earlier timestamp was left to read when it was created, or last moved. */
  sinceMs: number;
}

export async function findSource(db: Queryable, id: string): Promise<StoredSource | undefined> {
  const [source] = await db.query<StoredSource>(
    `SELECT serial, body, start_offsets AS "startOffsets", moves, since_ms AS "sinceMs",
       resent_before_offset AS "resentBeforeOffset"
     FROM sources WHERE id = $1`,
    [id],
  );
  return source && { ...source, body: convertPasswords(source.body, unseal) };
}

export async function loadSource(db: Queryable, id: string): Promise<StoredSource> {
  const source = await findSource(db, id);
  if (!source) throw notFound('source', id);
  return source;
}

/** Returns the change's number. */
export async function writeSource(tx: ConfigTransaction, id: string, source: StoredSource): Promise<number> {
  const { sinceMs, ...config } = { ...source, body: convertPasswords(source.body, seal) };
  const { serial, body, startOffsets, moves, resentBeforeOffset } = config;
  await tx.query(
    `INSERT INTO sources (id, serial, body, start_offsets, moves, since_ms, resent_before_offset)
     VALUES ($1, $2, $3, $4, $5, $6, $7)
     ON CONFLICT (id) DO UPDATE
     SET body = $3, start_offsets = $4, moves = $5, since_ms = $6, resent_before_offset = $7`,
    [id, serial, JSON.stringify(body), JSON.stringify(startOffsets), moves, sinceMs, resentBeforeOffset],
  );
  return tx.recordChange('source', id, config);
}
