/**
 * How often each of a source's fields is usually there, so that its going can be told from its being rare. It is kept
 * in PostgreSQL, since an alert must stay open for as long as the field is gone, whichever gateway looks.
 */
import type { Queryable } from '../../../shared/database/database.ts';
import type { Source } from '../../../shared/model/source.ts';
import type { FeedSigns } from '../../../shared/status/feed-signs.ts';
import type { Sample } from './sample.ts';

/** Older counts are halved past this many, so that the usual share follows the feed. */
const MAX_SAMPLED = 1_000_000;
/** A few stragglers do not make a field present. */
const MIN_SHARE_OF_USUAL = 0.1;

export interface FieldPresence {
  field: string;
  /** It holds the position, which is counted as one field. */
  isPosition: boolean;
  /** Of the events sampled until it was last there: all, and those that had it. */
  sampled: number;
  seen: number;
  seenAtMs: number;
  /** The events sampled since, and one of their records. */
  missed: number;
  missedIn?: string;
}

/** By source serial. */
export type FieldPresences = Record<number, FieldPresence[]>;

export const usualShareOf = ({ seen, sampled }: FieldPresence): number => (seen === 0 ? 0 : seen / sampled);

export function advancePresence(
  before: readonly FieldPresence[],
  source: Pick<Source, 'fields' | 'cell' | 'lon' | 'lat'>,
  signs: FeedSigns,
  atMs: number,
): FieldPresence[] {
  const known = new Map(before.map((each) => [`${each.isPosition}/${each.field}`, each]));
  const advance = (field: string, isPosition: boolean, count: number): FieldPresence => {
    const old = known.get(`${isPosition}/${field}`) ?? {
      field,
      isPosition,
      sampled: 0,
      seen: 0,
      seenAtMs: atMs,
      missed: 0,
    };
    if (count <= MIN_SHARE_OF_USUAL * usualShareOf(old) * signs.sampled)
      return { ...old, missed: old.missed + signs.sampled, missedIn: signs.sampledRecord ?? old.missedIn };
    const kept = old.sampled > MAX_SAMPLED ? 0.5 : 1;
    // An outage says nothing of what is usual, so it weighs no more than all that came before it.
    const sampled = kept * (old.sampled + Math.min(old.missed, old.sampled || old.missed)) + signs.sampled;
    return { field, isPosition, sampled, seen: kept * old.seen + count, seenAtMs: atMs, missed: 0 };
  };
  const counts = new Map(signs.fieldCounts);
  const position = [source.cell, source.lon, source.lat].flat().filter((name) => name !== undefined);
  return [
    ...(position.length > 0 ? [advance(position.join('" and "'), true, signs.positioned)] : []),
    ...Object.keys(source.fields).map((field) => advance(field, false, counts.get(field) ?? 0)),
  ];
}

/** Adds one sample's signs to what is stored. Deleted sources and fields drop out. */
export async function recordPresence(db: Queryable, { sources, atMs }: Sample): Promise<FieldPresences> {
  const [{ before }] = await db.query<{ before: FieldPresences }>(
    'SELECT field_presence AS before FROM monitor',
  );
  const after = Object.fromEntries(
    sources.map(({ serial, layout, signs }) => [
      serial,
      advancePresence(before[serial] ?? [], layout, signs, atMs),
    ]),
  );
  if (JSON.stringify(after) !== JSON.stringify(before))
    await db.query('UPDATE monitor SET field_presence = $1', [JSON.stringify(after)]);
  return after;
}
