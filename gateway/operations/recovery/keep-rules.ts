/**
 * An admin's edits since the backup stand. Whether one filter or area is narrower than another cannot be told in
 * general, so the newer is kept as it is: that is never wider than what was in force. Each function returns its lines
 * of the plan.
 */
import { auditState } from '../../../shared/audit/audit.ts';
import { ownedKey } from '../../../shared/config/change.ts';
import type { ConfigTransaction } from '../../../shared/database/change-config.ts';
import { selectLiveTags, writeLiveTag } from '../../../shared/live-tags/rows.ts';
import type { Quotas } from '../../../shared/model/subscriber.ts';
import { unseal } from '../../../shared/sealing/seal.ts';
import { convertPasswords } from '../../../shared/sealing/secrets.ts';
import { removeSet, type SetInForce } from '../../../shared/tags/versions.ts';
import { bodyOf } from '../../access/subscribers/model.ts';
import { loadSubscriber, publishSubscriber, selectSubscribers } from '../../access/subscribers/queries.ts';
import { loadDefinitions } from '../../feeds/scenarios/definitions.ts';
import { loadSource, writeSource } from '../../feeds/sources/queries.ts';
import { isSameJson } from '../../http/merge-patch.ts';
import type { SinceBackup } from './since.ts';

/** Kafka has the limits with the defaults filled in. Those that differ become the subscriber's own. */
function overridesFor(wanted: Quotas, { quotas, overrides }: { quotas: Quotas; overrides: Quotas }): Quotas {
  const names = Object.keys({ ...quotas, ...wanted }) as (keyof Quotas)[];
  const differing = names.filter((name) => (quotas[name] ?? null) !== (wanted[name] ?? null));
  const unset = (name: keyof Quotas): string | null => (name === 'timeZone' ? 'UTC' : null);
  return {
    ...overrides,
    ...Object.fromEntries(differing.map((name) => [name, wanted[name] ?? unset(name)])),
  };
}

async function keepGrants(tx: ConfigTransaction, since: SinceBackup): Promise<string[]> {
  const plan: string[] = [];
  for (const old of await selectSubscribers(tx, 'true ORDER BY id')) {
    const { id } = old;
    const newer = since.newer('subscriber', id);
    if (!newer) continue;
    const overrides = overridesFor(newer.quotas, old);
    await tx.query('UPDATE subscribers SET grants = $2, quotas = $3, fence_review = $4 WHERE id = $1', [
      id,
      JSON.stringify(newer.grants),
      JSON.stringify(overrides),
      newer.fenceReview && JSON.stringify(newer.fenceReview),
    ]);
    await publishSubscriber(tx, id);
    if (isSameJson([old.grants, old.overrides], [newer.grants, overrides])) continue;
    await auditState(
      tx,
      { kind: 'subscriber', key: id, subscriber: id },
      bodyOf(await loadSubscriber(tx, id)),
    );
    plan.push(`keep    the newer grants and quotas of subscriber ${id}`);
  }
  return plan;
}

/** A source that has moved to another cluster must stay there in any case, as intake's marks cannot go back. */
async function keepSources(tx: ConfigTransaction, since: SinceBackup): Promise<string[]> {
  const plan: string[] = [];
  for (const { id } of await tx.query<{ id: string }>('SELECT id FROM sources ORDER BY id')) {
    const [old, newer] = [await loadSource(tx, id), since.newer('source', id)];
    if (newer) {
      // One that was deleted and made again has another serial, and the shards' state is under that.
      await tx.query('UPDATE sources SET serial = $2 WHERE id = $1', [id, newer.serial]);
      await writeSource(tx, id, { ...old, ...newer, body: convertPasswords(newer.body, unseal) });
      plan.push(`keep    the newer source ${id}`);
    } else if (since.isDeleted('source', id) && !old.body.paused) {
      await writeSource(tx, id, { ...old, body: { ...old.body, paused: true } });
      plan.push(`pause   source ${id}, which was deleted since`);
    }
  }
  return plan;
}

/** One that has moved to a source which the backup lacks cannot be kept, and counts as deleted. */
async function keepScenarios(tx: ConfigTransaction, since: SinceBackup): Promise<string[]> {
  const plan: string[] = [];
  const { scenarios, sources } = await loadDefinitions(tx);
  for (const id of scenarios.keys()) {
    const newer = since.newer('scenario', id);
    if (newer && sources.has(newer.body.source)) {
      await tx.query('UPDATE scenarios SET serial = $2, source = $3, body = $4 WHERE id = $1', [
        id,
        newer.serial,
        newer.body.source,
        JSON.stringify(newer.body),
      ]);
      await tx.recordChange('scenario', id, newer);
      plan.push(`keep    the newer scenario ${id}`);
    } else if (newer || since.isDeleted('scenario', id)) {
      const users = await tx.query<{ subscriber: string; id: string }>(
        'DELETE FROM subscriptions WHERE scenario = $1 RETURNING subscriber, id',
        [id],
      );
      for (const user of users)
        await tx.recordChange('subscription', ownedKey(user.subscriber, user.id), null);
      await tx.query('DELETE FROM scenarios WHERE id = $1', [id]);
      await tx.recordChange('scenario', id, null);
      plan.push(
        `drop    scenario ${id} with its ${users.length} subscriptions, as it was ${newer ? 'moved to a newer source' : 'deleted since'}`,
      );
    }
  }
  return plan;
}

/** Back in the catalogue, a tag would be open to everyone who is granted them all. */
async function keepTagsDeleted(tx: ConfigTransaction, since: SinceBackup): Promise<string[]> {
  const plan: string[] = [];
  for (const set of await tx.query<SetInForce & { id: string }>('SELECT * FROM tag_sets ORDER BY id')) {
    if (!since.isDeleted('tag-set', set.id)) continue;
    await tx.query('DELETE FROM tag_watches WHERE tag_set = $1', [set.id]);
    await removeSet(tx, set.id, set);
    plan.push(`drop    tag set ${set.id}, as it was deleted since`);
  }
  for (const tag of await selectLiveTags(tx, 'true ORDER BY name')) {
    if (!since.isDeleted('live-tag', tag.name)) continue;
    await writeLiveTag(tx, tag.name, tag, null);
    plan.push(`drop    live tag ${tag.name}, as it was deleted since`);
  }
  return plan;
}

export async function keepRules(tx: ConfigTransaction, since: SinceBackup): Promise<string[]> {
  const plan: string[] = [];
  for (const keep of [keepSources, keepScenarios, keepTagsDeleted, keepGrants])
    plan.push(...(await keep(tx, since)));
  return plan;
}
