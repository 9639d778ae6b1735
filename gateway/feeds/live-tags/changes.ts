import type { ConfigTransaction } from '../../../shared/database/change-config.ts';
import { lastChangeNumber } from '../../../shared/database/change-config.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import { InputError } from '../../../shared/input-error.ts';
import { dayStartMs, sinceMsOf } from '../../../shared/live-tags/cut-over.ts';
import { checkLiveTag, type LiveTag } from '../../../shared/live-tags/live-tag.ts';
import {
  findLiveTag,
  type LiveTagRow,
  selectLiveTags,
  writeLiveTag,
} from '../../../shared/live-tags/rows.ts';
import type { Source } from '../../../shared/model/source.ts';
import { didYouMean } from '../../../shared/near-name.ts';
import { listTags } from '../../../shared/tags/catalog.ts';
import { markCurrent } from '../../../shared/tags/outdated.ts';
import type { TagType } from '../../../shared/tags/tag-type.ts';
import { findTagUse } from '../../../shared/tags/tag-use.ts';
import { type Calendar, calendarOf } from '../../../shared/time/calendar.ts';
import { isSameJson } from '../../http/merge-patch.ts';
import { notFound, Problem } from '../../http/problem.ts';
import type { Saved } from '../../http/saved.ts';
import { refuseWhileLoading } from '../../sync/jobs/unfinished.ts';
import type { Dependents } from '../edits/dependents.ts';
import { type EditOptions, refuseUnlessForced } from '../edits/force.ts';
import { dropsOfLiveTagEdit } from '../edits/state-drops.ts';
import { refusalBy } from '../scenarios/breakage.ts';

export async function findSource(db: Queryable, id: string): Promise<Source | undefined> {
  return (await db.query<{ body: Source }>('SELECT body FROM sources WHERE id = $1', [id]))[0]?.body;
}

async function refuseIfUsed(tx: Queryable, name: string, consequence = ''): Promise<void> {
  const use = await findTagUse(tx, new Set([name]));
  if (use) throw new Problem('in-use', `this tag is used by ${use.user}${consequence}`);
}

/** Throws a 409 if matches may be waiting for events that the tag, once deleted or started afresh, would not count. */
export async function refuseIfAwaited(
  tx: Queryable,
  dependents: Dependents,
  { name, body }: LiveTagRow,
): Promise<void> {
  const waiting = await dependents.findWaitingFor(tx, body.source);
  if (!waiting) return;
  throw new Problem(
    'in-use',
    `the live tag "${name}" must keep its values while matches of the subscription "${waiting.id}" of "${waiting.subscriber}" wait for the source "${body.source}": try again once its waitingFor is empty, or pause that source first`,
  );
}

/** An edit that reaches further back finds nothing from before this time, since the tag did not keep it. */
function keptFromMs(before: LiveTag, after: LiveTag, calendar: Calendar): number {
  if (before.kind === 'last' || after.kind === 'last') return 0;
  const nowMs = Date.now();
  return Math.max(
    after.days > before.days ? dayStartMs(calendar, calendar.day(nowMs) - before.days + 1) : 0,
    sinceMsOf(after) < sinceMsOf(before) ? Math.min(sinceMsOf(before), nowMs) : 0,
  );
}

export async function saveLiveTag(
  tx: ConfigTransaction,
  name: string,
  body: LiveTag,
  options: EditOptions,
): Promise<Saved<undefined>> {
  const source = await findSource(tx, body.source);
  if (!source) {
    const ids = (await tx.query<{ id: string }>('SELECT id FROM sources')).map(({ id }) => id);
    throw new InputError(`there is no source "${body.source}"${didYouMean(body.source, ids)}`, ['source']);
  }
  const type = checkLiveTag(body, source);
  const old = await findLiveTag(tx, name);
  await markCurrent(tx, [name]);
  if (old && isSameJson(old.body, body)) return { value: undefined, isNew: false };
  const owner = (await listTags(tx)).find((tag) => tag.name === name)?.set;
  if (owner) throw new Problem('conflict', `the tag set "${owner}" has a tag of this name`);
  if (old && old.type !== type) await refuseIfUsed(tx, name, ', so its type cannot change');
  const drops = old ? dropsOfLiveTagEdit(old, body, source) : [];
  refuseUnlessForced(drops, options);
  if (old && drops.length > 0) await refuseIfAwaited(tx, options.dependents, old);
  if (!old || drops.length > 0) {
    await startLiveTag(tx, name, old, { type, body });
  } else {
    // A history that is on its way was checked against the present `since`.
    if (sinceMsOf(body) !== sinceMsOf(old.body)) await refuseWhileLoading(tx, 'live-history', name);
    await tx.query(
      'UPDATE live_tags SET started_by_ms = greatest(started_by_ms, $2) WHERE name = $1 AND started_by_ms IS NOT NULL',
      [name, keptFromMs(old.body, body, calendarOf(source.timeZone))],
    );
    await writeLiveTag(tx, name, old, { ...old, body });
  }
  if (old) await options.dependents.afterEdit(tx);
  return { value: undefined, isNew: !old, change: await lastChangeNumber(tx) };
}

/** With no values and no history. Returns the change's number. */
export async function startLiveTag(
  tx: ConfigTransaction,
  name: string,
  old: LiveTagRow | undefined,
  { type, body }: Pick<LiveTagRow, 'type' | 'body'>,
): Promise<number> {
  return writeLiveTag(tx, name, old, { serial: await tx.nextSerial(), type, body, history: null });
}

export async function deleteLiveTag(
  tx: ConfigTransaction,
  name: string,
  dependents: Dependents,
): Promise<number> {
  const old = await findLiveTag(tx, name);
  if (!old) throw notFound('live tag', name);
  await refuseIfUsed(tx, name);
  await refuseIfAwaited(tx, dependents, old);
  return writeLiveTag(tx, name, old, null);
}

export async function deleteHistory(tx: ConfigTransaction, name: string): Promise<number> {
  await refuseWhileLoading(tx, 'live-history', name);
  const old = await findLiveTag(tx, name);
  if (!old?.history) throw notFound('history of the live tag', name);
  return writeLiveTag(tx, name, old, { ...old, history: null });
}

function checkStillFits(tag: LiveTag, type: TagType, source: Source): void {
  if (checkLiveTag(tag, source) !== type) throw new InputError('its type would change', ['field']);
}

/** Throws a 409 if a source's edit would break one of its live tags, or if it has one and is to be deleted. */
export async function refuseBrokenLiveTags(tx: Queryable, id: string, edited?: Source): Promise<void> {
  for (const { name, type, body } of await selectLiveTags(tx, 'source = $1', [id])) {
    if (!edited) throw new Problem('in-use', `the live tag "${name}" uses this source`);
    const refusal = refusalBy(() => checkStillFits(body, type, edited));
    if (refusal) throw new Problem('in-use', `this would break the live tag "${name}" (${refusal})`);
  }
}
