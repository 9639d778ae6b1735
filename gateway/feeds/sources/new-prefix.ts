/**
 * A table or an opt-out is keyed by the country prefix that sources named when it was stored. A source that brings
 * a new prefix would strip it from its events, and so miss everyone who was stored with it.
 */
import type { ConfigTransaction } from '../../../shared/database/change-config.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import type { Source } from '../../../shared/model/source.ts';
import { type CountryPrefix, compileNationalizer } from '../../../shared/sources/country-prefix.ts';
import { subjectOf } from '../../../shared/subject.ts';
import { openTagShard } from '../../../shared/tags/open-tag-shard.ts';
import { setOptedOut } from '../../access/people/opt-outs.ts';
import type { Services } from '../../sync/services.ts';

/** Of each table. Shards are split by a hash, so the first are a sample of a larger one. */
const MAX_SUBJECTS_CHECKED = 200_000;

export type Shards = Pick<Services, 'store' | 'shardCount'>;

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
  shards: Shards,
): Promise<boolean> {
  const nationalize = compileNationalizer(prefix);
  for (let shard = 0, left = MAX_SUBJECTS_CHECKED; shard < shards.shardCount && left > 0; shard++) {
    const { index } = await openTagShard(shards.store, { directory, tags: [] }, shard);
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
  shards: Shards,
): Promise<string[]> {
  const tables = await db.query<{ name: string; directory: string }>(`
    SELECT 'the opt-out list' AS name, directory FROM opt_out_list
    UNION ALL SELECT format('the tag set "%s"', id), directory FROM tag_sets WHERE subjects > 0
    UNION ALL SELECT format('the audience "%s" of %s', id, subscriber), directory FROM audiences WHERE directory IS NOT NULL
    ORDER BY name`);
  const drops: string[] = [];
  for (const { name, directory } of tables) {
    // A table that storage has lost must not make the edit impossible.
    const isPrefixed = await hasPrefixedSubject(directory, prefix, shards).catch(() => undefined);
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
