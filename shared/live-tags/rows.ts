import type { LiveTagConfig } from '../config/change.ts';
import type { ConfigTransaction } from '../database/change-config.ts';
import type { Queryable } from '../database/database.ts';
import { retireVersion } from '../jobs/stored-versions.ts';

export interface LiveTagRow extends LiveTagConfig {
  name: string;
  sourceSerial: number;
  /** The number of the change that began its state. */
  firstChange: number;
  /** No shard's clock had passed this when it got the tag. Null until all are known to have it. */
  startedByMs: number | null;
}

/** `clauses` is SQL that follows WHERE. */
export function selectLiveTags(
  db: Queryable,
  clauses: string,
  values: unknown[] = [],
): Promise<LiveTagRow[]> {
  return db.query(
    `SELECT name, serial, type, body, history, first_change AS "firstChange", started_by_ms AS "startedByMs",
            (SELECT serial FROM sources WHERE id = source) AS "sourceSerial"
     FROM live_tags WHERE ${clauses}`,
    values,
  );
}

export async function findLiveTag(db: Queryable, name: string): Promise<LiveTagRow | undefined> {
  return (await selectLiveTags(db, 'name = $1', [name]))[0];
}

/** Replaces `old`, or deletes it if `next` is null. With a new serial the tag starts afresh. */
export async function writeLiveTag(
  tx: ConfigTransaction,
  name: string,
  old: LiveTagConfig | undefined,
  next: LiveTagConfig | null,
): Promise<number> {
  const config = next && { serial: next.serial, type: next.type, body: next.body, history: next.history };
  const change = await tx.recordChange('live-tag', name, config);
  if (next) {
    const { serial, type, body, history } = next;
    await tx.query(
      `INSERT INTO live_tags (name, serial, source, type, body, history, first_change)
       VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (name) DO UPDATE
       SET serial = $2, source = $3, type = $4, body = $5, history = $6,
           first_change = CASE WHEN live_tags.serial = $2 THEN live_tags.first_change ELSE $7 END,
           started_by_ms = CASE WHEN live_tags.serial = $2 THEN live_tags.started_by_ms END`,
      [name, serial, body.source, type, JSON.stringify(body), history && JSON.stringify(history), change],
    );
  } else {
    await tx.query('DELETE FROM live_tags WHERE name = $1', [name]);
  }
  if (old?.history && old.history.directory !== next?.history?.directory) {
    await retireVersion(tx, old.history.directory, change);
  }
  return change;
}
