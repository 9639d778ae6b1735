/** Turns each new delivery in a watched location into an upload and a job, which any loader can then run. */
import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { changeConfig } from '../shared/database/change-config.ts';
import { type TagLoadParams, uploadOf } from '../shared/jobs/job.ts';
import { recordJob } from '../shared/jobs/record-job.ts';
import { packParts } from '../shared/tables/parts-archive.ts';
import { type Delivery, findDeliveries } from './deliveries.ts';
import type { Inbox } from './inbox.ts';
import type { Loader } from './run-job.ts';

const MAX_WAITING_SHOWN = 10;

type Watcher = Pick<Loader, 'db' | 'store' | 'log' | 'signal'> & { inbox: Inbox };

interface Watch {
  tag_set: string;
  serial: number;
  location: string;
  params: TagLoadParams;
}

/** False if the delivery changed while it was being copied, or the watch did. */
async function accept(
  { db, store, inbox, signal }: Watcher,
  watch: Watch,
  delivery: Delivery,
): Promise<boolean> {
  const id = randomUUID();
  const archive = packParts(delivery.parts.map((part) => ({ ...part, name: posix.basename(part.path) })));
  const stop = (): void => void archive.destroy(signal.reason);
  signal.addEventListener('abort', stop);
  await store.put(uploadOf(id), archive).finally(() => signal.removeEventListener('abort', stop));

  const { complete } = findDeliveries(await inbox(watch.location));
  const outcome = await changeConfig(db, async (tx) => {
    const unchanged = await tx.query('SELECT FROM tag_watches WHERE serial = $1', [watch.serial]);
    const isSame = complete.some(({ fingerprint }) => fingerprint === delivery.fingerprint);
    if (unchanged.length === 0 || !isSame) return 'changed';
    const newer = await tx.query('SELECT FROM tag_deliveries WHERE tag_set = $1 AND marked_at_ms > $2', [
      watch.tag_set,
      delivery.markedAtMs,
    ]);
    if (watch.params.mode === 'replace' && newer.length > 0) return 'taken';
    const added = await tx.query(
      `INSERT INTO tag_deliveries (tag_set, fingerprint, name, marked_at_ms, job) VALUES ($1, $2, $3, $4, $5)
       ON CONFLICT DO NOTHING RETURNING job`,
      [watch.tag_set, delivery.fingerprint, delivery.name, delivery.markedAtMs, id],
    );
    if (added.length === 0) return 'taken';
    await recordJob(tx, { id, kind: 'tag-set', target: watch.tag_set, params: watch.params });
    return 'accepted';
  });
  if (outcome !== 'accepted') await store.remove(uploadOf(id));
  return outcome !== 'changed';
}

/** Returns the files that await a marker. */
async function look(watcher: Watcher, watch: Watch): Promise<string[]> {
  const { complete, waiting } = findDeliveries(await watcher.inbox(watch.location));
  const taken = await watcher.db.query<{ fingerprint: string; marked_at_ms: number }>(
    'SELECT fingerprint, marked_at_ms FROM tag_deliveries WHERE tag_set = $1',
    [watch.tag_set],
  );
  const known = new Set(taken.map(({ fingerprint }) => fingerprint));
  // A whole table outdates those before it, even once it has been cleared away. Every partial one counts.
  const newest = complete
    .slice(-1)
    .filter(({ markedAtMs }) => taken.every((old) => old.marked_at_ms <= markedAtMs));
  for (const delivery of watch.params.mode === 'replace' ? newest : complete) {
    if (known.has(delivery.fingerprint)) continue;
    if (watcher.signal.aborted || !(await accept(watcher, watch, delivery))) break;
  }
  return waiting.slice(0, MAX_WAITING_SHOWN);
}

export async function lookAtDueWatches(watcher: Watcher): Promise<void> {
  const { db, log, signal } = watcher;
  const due = await db.query<Watch>(
    `UPDATE tag_watches SET next_look_at = now() + make_interval(secs => every_seconds)
     WHERE next_look_at <= now() RETURNING tag_set, serial, location, params`,
  );
  for (const watch of due) {
    const found = await look(watcher, watch).then(
      (waiting) => ({ waiting }),
      (error: Error) => ({ waiting: [], error: error.message }),
    );
    if (signal.aborted) {
      await db.query('UPDATE tag_watches SET next_look_at = now() WHERE serial = $1', [watch.serial]);
      continue;
    }
    if ('error' in found)
      log.warn({ tagSet: watch.tag_set, cause: found.error }, 'could not read a watched location');
    await db.query('UPDATE tag_watches SET looked_at = now(), found = $2 WHERE serial = $1', [
      watch.serial,
      JSON.stringify(found),
    ]);
  }
}
