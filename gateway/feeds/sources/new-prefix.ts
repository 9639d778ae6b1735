/**
 * A table or an opt-out is keyed by the country prefix that sources named when it was stored. A source that brings
 * a new prefix would strip it from its events, and so miss everyone who was stored with it.
 */

import type { ConfigTransaction } from '../../../shared/database/change-config.ts';
import { readLayout } from '../../../shared/database/cluster.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import type { Source } from '../../../shared/model/source.ts';
import { type CountryPrefix, compileNationalizer } from '../../../shared/sources/country-prefix.ts';
import { storedShards, type TableStorage } from '../../../shared/storage/shard-files.ts';
import type { Store } from '../../../shared/storage/store.ts';
import { subjectOf } from '../../../shared/subject.ts';
import { openTagShard } from '../../../shared/tags/open-tag-shard.ts';
import { setOptedOut } from '../../access/people/opt-outs.ts';

/** Of each table. Shards are split by a hash, so the first are a sample of a larger one. */
const MAX_SUBJECTS_CHECKED = 200_000;

const prefixText = ({ countryCode, nationalLength = [], phoneSpelling = 'any' }: CountryPrefix): string =>
  `${countryCode} ${[nationalLength].flat().sort()} ${phoneSpelling}`;

export async function isNewPrefix(db: Queryable, prefix: CountryPrefix): Promise<boolean> {
  const sources = await db.query<{ body: Source }>('SELECT body FROM sources');
  return (
    prefix.countryCode !== undefined && sources.every(({ body }) => prefixText(body) !== prefixText(prefix))
  );
}

async function hasPrefixedSubject(
  directory: string,
  prefix: CountryPrefix,
  storage: TableStorage,
): Promise<boolean> {
  const nationalize = compileNationalizer(prefix);
  let left = MAX_SUBJECTS_CHECKED;
  for (const shard of storedShards(directory, storage)) {
    if (left === 0) break;
    const { index } = await openTagShard(storage.store, directory, shard);
    for (let row = 0; row < index.size && left > 0; row++, left--) {
      const subject = subjectOf(index.keyAt(row));
      if (nationalize(subject) !== subject) return true;
    }
  }
  return false;
}

/** In words, as an edit's other drops are. */
export async function dropsOfNewPrefix(
  db: Queryable,
  prefix: CountryPrefix,
  store: Store,
): Promise<string[]> {
  const tables = await db.query<{ name: string; directory: string }>(`
    SELECT 'the opt-out list' AS name, directory FROM opt_out_list
    UNION ALL SELECT format('the tag set "%s"', id), directory FROM tag_sets WHERE subjects > 0
    UNION ALL SELECT format('the audience "%s" of %s', id, subscriber), directory FROM audiences WHERE directory IS NOT NULL
    ORDER BY name`);
  const { firstShardCount } = await readLayout(db);
  const drops: string[] = [];
  for (const { name, directory } of tables) {
    // A table that storage has lost must not make the edit impossible.
    const isPrefixed = await hasPrefixedSubject(directory, prefix, { store, firstShardCount }).catch(
      () => undefined,
    );
    if (isPrefixed === undefined)
      drops.push(`any numbers that ${name} has with a prefix (it could not be read)`);
    else if (isPrefixed)
      drops.push(
        `the numbers that ${name} has with a prefix (load it again with countryCode=${prefix.countryCode} first)`,
      );
  }
  return drops;
}

/** Comes before the source's own change, so that no event of theirs is matched in between. */
export async function optOutUnderNewPrefix(tx: ConfigTransaction, prefix: CountryPrefix): Promise<void> {
  const named = new Set(
    (await tx.query<{ subject: string }>('SELECT subject FROM opt_outs')).map((row) => row.subject),
  );
  const nationalize = compileNationalizer({ ...prefix, phoneSpelling: 'any' });
  const subjects = [...named].map(nationalize).filter((subject) => !named.has(subject));
  if (subjects.length > 0)
    await setOptedOut(tx, { subjects, reason: 'a source has a new country prefix' }, true);
}
