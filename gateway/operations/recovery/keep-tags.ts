/**
 * Tags go back with the backup, but for those that a scope or a scenario's filter tests. They may say who has
 * consented, so an older version would let people in.
 */
import type { ConfigTransaction } from '../../../shared/database/change-config.ts';
import { findLiveTag } from '../../../shared/live-tags/rows.ts';
import { listTags } from '../../../shared/tags/catalog.ts';
import { tagsTestedBy } from '../../../shared/tags/tag-use.ts';
import { addVersion, dropPreviousVersion, setInForce } from '../../../shared/tags/versions.ts';
import { selectSubscribers } from '../../access/subscribers/queries.ts';
import { loadDefinitions } from '../../feeds/scenarios/definitions.ts';
import { isSameJson } from '../../http/merge-patch.ts';
import { adoptVersion, type TableSizes } from './newer-tables.ts';
import type { SinceBackup } from './since.ts';

export interface KeptTags {
  plan: string[];
  /** Those of the tested tags whose newer version could not be kept. */
  lostTags: Set<string>;
}

export async function keepTestedTags(
  tx: ConfigTransaction,
  since: SinceBackup,
  sizes: TableSizes,
): Promise<KeptTags> {
  const scopes = (await selectSubscribers(tx, 'true')).map(({ grants }) => grants.scope);
  const filters = [...(await loadDefinitions(tx)).scenarios.values()].map(({ body }) => body.filter);
  const tested = new Set([...scopes, ...filters].flatMap(tagsTestedBy));
  const kept: KeptTags = { plan: [], lostTags: new Set() };
  for (const { kind, key: id, value } of since.newerOfKind('tag-set')) {
    if (kind !== 'tag-set' || value === null || since.isContested(kind, id)) continue;
    const names = value.tags.map(({ name }) => name);
    if (!names.some((name) => tested.has(name))) continue;
    const subjects = sizes.get(value.directory);
    const isTaken = (await listTags(tx)).some(({ name, set }) => set !== id && names.includes(name));
    if (subjects === undefined || isTaken) {
      for (const name of names) kept.lostTags.add(name);
      kept.plan.push(
        `LOSE    the newer tag set ${id}, which ${isTaken ? "has another set's tags" : 'is not in storage'}`,
      );
      continue;
    }
    const current = await setInForce(tx, id);
    if (current?.directory === value.directory) continue;
    await adoptVersion(tx, value.directory);
    const { change } = await addVersion(tx, id, { ...value, subjects, job: '', mode: 'replace' });
    await dropPreviousVersion(tx, id, change);
    // Again, since after a rollback it is also the backup's previous version, which has just been retired.
    await adoptVersion(tx, value.directory);
    kept.plan.push(`keep    the newer tag set ${id}, as a scope or a scenario tests it`);
  }
  for (const name of tested) {
    const newer = since.newer('live-tag', name);
    if (newer && !isSameJson(newer.body, (await findLiveTag(tx, name))?.body)) kept.lostTags.add(name);
  }
  return kept;
}
