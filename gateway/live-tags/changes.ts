import type { TagType } from '../../shared/config/change.ts';
import type { ConfigTransaction } from '../../shared/database/change-config.ts';
import type { Queryable } from '../../shared/database/database.ts';
import { InputError } from '../../shared/input-error.ts';
import { checkLiveTag, type LiveTag } from '../../shared/live-tags/live-tag.ts';
import { findLiveTag, selectLiveTags, writeLiveTag } from '../../shared/live-tags/rows.ts';
import type { Source } from '../../shared/model/source.ts';
import { listTags } from '../../shared/tags/catalog.ts';
import { findTagUse } from '../../shared/tags/tag-use.ts';
import { calendarOf } from '../../shared/time/calendar.ts';
import { isSameJson } from '../http/merge-patch.ts';
import { notFound, Problem } from '../http/problem.ts';
import type { Saved } from '../http/saved.ts';
import { refuseWhileLoading } from '../jobs/unfinished.ts';
import { refusalBy } from '../scenarios/breakage.ts';

export async function findSource(db: Queryable, id: string): Promise<Source | undefined> {
  return (await db.query<{ body: Source }>('SELECT body FROM sources WHERE id = $1', [id]))[0]?.body;
}

async function refuseIfUsed(tx: Queryable, name: string, consequence = ''): Promise<void> {
  const use = await findTagUse(tx, new Set([name]));
  if (use) throw new Problem('in-use', `this tag is used by ${use.user}${consequence}`);
}

export async function saveLiveTag(
  tx: ConfigTransaction,
  name: string,
  body: LiveTag,
): Promise<Saved<undefined>> {
  const source = await findSource(tx, body.source);
  if (!source) throw new InputError(`there is no source "${body.source}"`, ['source']);
  const type = checkLiveTag(body, source);
  const old = await findLiveTag(tx, name);
  if (old && isSameJson(old.body, body)) return { value: undefined, isNew: false };
  const owner = (await listTags(tx)).find((tag) => tag.name === name)?.set;
  if (owner) throw new Problem('conflict', `the tag set "${owner}" has a tag of this name`);
  if (old && old.type !== type) await refuseIfUsed(tx, name, ', so its type cannot change');
  const keepsState = old && isSameJson({ ...old.body, description: '' }, { ...body, description: '' });
  const next = keepsState ? { ...old, body } : { serial: await tx.nextSerial(), type, body, history: null };
  return { value: undefined, isNew: !old, change: await writeLiveTag(tx, name, old, next) };
}

export async function deleteLiveTag(tx: ConfigTransaction, name: string): Promise<number> {
  const old = await findLiveTag(tx, name);
  if (!old) throw notFound('live tag', name);
  await refuseIfUsed(tx, name);
  return writeLiveTag(tx, name, old, null);
}

export async function deleteHistory(tx: ConfigTransaction, name: string): Promise<number> {
  await refuseWhileLoading(tx, 'live-history', name);
  const old = await findLiveTag(tx, name);
  if (!old?.history) throw notFound('history of the live tag', name);
  return writeLiveTag(tx, name, old, { ...old, history: null });
}

function checkStillFits(tag: LiveTag, type: TagType, before: Source, after: Source): void {
  if (checkLiveTag(tag, after) !== type) throw new InputError('its type would change', ['field']);
  if (tag.kind !== 'last' && calendarOf(before.timeZone) !== calendarOf(after.timeZone)) {
    throw new InputError('its days were counted in the present time zone');
  }
}

/** Throws a 409 if a source's edit would break one of its live tags, or if it has one and is to be deleted. */
export async function refuseBrokenLiveTags(
  tx: Queryable,
  id: string,
  edit?: { before: Source; after: Source },
): Promise<void> {
  for (const { name, type, body } of await selectLiveTags(tx, 'source = $1', [id])) {
    if (!edit) throw new Problem('in-use', `the live tag "${name}" uses this source`);
    const refusal = refusalBy(() => checkStillFits(body, type, edit.before, edit.after));
    if (refusal) throw new Problem('in-use', `this would break the live tag "${name}" (${refusal})`);
  }
}
