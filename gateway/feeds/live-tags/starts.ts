import { selectLiveTags } from '../../../shared/live-tags/rows.ts';
import type { Services } from '../../sync/services.ts';

/**
 * Records, for each new live tag that every shard now has, the fastest shard's clock. A clock never runs backward
 * and has passed every event applied, so no shard has missed an event from that time on.
 */
export async function noteLiveTagStarts({ db, status }: Pick<Services, 'db' | 'status'>): Promise<void> {
  if (!status.isLoaded) return;
  for (const { serial, sourceSerial, firstChange } of await selectLiveTags(db, 'started_by_ms IS NULL')) {
    const clockMs = status.fastestClockMs(sourceSerial, firstChange);
    if (clockMs === undefined) continue;
    // A source with no clock yet has missed only what came before the time that it reads from.
    await db.query(
      `UPDATE live_tags SET started_by_ms = least(started_by_ms, coalesce($2, sources.since_ms)::bigint)
       FROM sources WHERE live_tags.serial = $1 AND sources.id = source`,
      [serial, Math.ceil(clockMs) || null],
    );
  }
}
