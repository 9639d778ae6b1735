/** Keeps erased and opted-out people out of what a gateway reads back from Kafka. */
import type { Queryable } from '../../../shared/database/database.ts';
import { Erasures } from '../../../shared/privacy/erasures.ts';
import { pseudonymsOf } from '../../../shared/pseudonym.ts';
import { toSubjectKey } from '../../../shared/subject.ts';
import type { Services } from '../../sync/services.ts';
import { loadSubscriber } from '../subscribers/queries.ts';
import { optedOutAmong } from './opt-outs.ts';

export const WITHHELD = 'it names someone who has been erased, and is withheld';

const erasuresOf = new WeakMap<Queryable, Erasures>();

/** With every erasure that any gateway has accepted. */
export function currentErasures(db: Queryable): Promise<Erasures> {
  const erasures = erasuresOf.get(db) ?? new Erasures();
  erasuresOf.set(db, erasures);
  return erasures.catchUp(db);
}

/** Shards go on delivering until an erasure reaches them, so it covers all that was delivered before its job ended. */
async function endsOf(db: Queryable, jobs: readonly string[]): Promise<Map<string, number>> {
  const rows = await db.query<{ id: string; finished_at: Date | null }>(
    'SELECT id, finished_at FROM jobs WHERE id = ANY($1)',
    [jobs],
  );
  return new Map(rows.map(({ id, finished_at }) => [id, finished_at?.getTime() ?? Infinity]));
}

/** Of matches in a subscriber's topic, those that it may still be shown. */
export async function withoutHiddenPeople<Delivered extends { subject: string; deliveredAtMs: number }>(
  services: Pick<Services, 'db' | 'store'>,
  owner: string,
  matches: readonly Delivered[],
): Promise<Delivered[]> {
  const { db } = services;
  const [subscriber, erasures] = await Promise.all([loadSubscriber(db, owner), currentErasures(db)]);
  const pseudonyms = pseudonymsOf(subscriber);
  const subjects = matches.map(({ subject }) => pseudonyms.resolve(subject) ?? subject);
  const found = subjects.map((subject) => erasures.find(toSubjectKey(subject)));
  const [{ named, listed }, endsMs] = await Promise.all([
    optedOutAmong(services, subscriber.grants.optOutExempt ? [] : subjects),
    endsOf(
      db,
      found.flatMap((erasure) => erasure?.job ?? []),
    ),
  ]);
  return matches.filter(({ deliveredAtMs }, index) => {
    const [subject, erasure] = [subjects[index], found[index]];
    const isErased = erasure !== undefined && deliveredAtMs <= (endsMs.get(erasure.job) ?? erasure.atMs);
    return !isErased && !named.has(subject) && !listed.has(subject);
  });
}

/** A list that a subscription excludes keeps those who were erased since its upload, but does not show them. */
export async function withoutErasedSinceUpload(
  db: Queryable,
  audienceKey: string,
  subjects: readonly string[],
): Promise<string[]> {
  const [{ number, isList }] = await db.query<{ number: number; isList: boolean }>(
    `SELECT number, value -> 'directory' IS NOT NULL AS "isList" FROM outbox
     WHERE kind = 'audience' AND key = $1 ORDER BY number DESC LIMIT 1`,
    [audienceKey],
  );
  const erasures = await currentErasures(db);
  return subjects.filter(
    (subject) => !isList || (erasures.find(toSubjectKey(subject))?.number ?? 0) < number,
  );
}
