import { type AudienceBody, underTags } from '../audiences/audience.ts';
import type { Queryable } from '../database/database.ts';
import { fieldPaths } from '../filter/filter.ts';
import { parseFilter } from '../filter/parse-pattern.ts';
import type { JsonObject } from '../json.ts';
import type { Scenario } from '../model/scenario.ts';
import type { Grants } from '../model/subscriber.ts';
import type { Subscription } from '../model/subscription.ts';

export interface TagUse {
  tag: string;
  /** As a message names it: `the scenario "area-dwell"`. */
  user: string;
}

export function tagsTestedBy(pattern: JsonObject | undefined): string[] {
  if (pattern === undefined || Object.keys(pattern).length === 0) return [];
  return fieldPaths(parseFilter(pattern)).flatMap(([root, ...name]) =>
    root === 'tags' ? name.join('.') : [],
  );
}

export function tagsReadBy({ filter, tags, params: { value } }: Subscription): string[] {
  return [...tagsTestedBy(filter), ...tags, ...(typeof value === 'object' ? [value.tag] : [])];
}

async function* tagUsers(db: Queryable): AsyncIterable<[user: string, tags: string[]]> {
  for (const { id, body } of await db.query<{ id: string; body: Scenario }>(
    'SELECT id, body FROM scenarios',
  )) {
    yield [`the scenario "${id}"`, tagsTestedBy(body.filter)];
  }
  const subscribers = await db.query<{ id: string; grants: Grants }>(
    "SELECT id, grants FROM subscribers WHERE state <> 'deleted'",
  );
  for (const { id, grants } of subscribers) {
    yield [`the scope of the subscriber "${id}"`, tagsTestedBy(grants.scope)];
  }
  const audiences = await db.query<{ subscriber: string; id: string; body: AudienceBody }>(
    'SELECT subscriber, id, body FROM audiences WHERE body IS NOT NULL',
  );
  for (const { subscriber, id, body } of audiences) {
    yield [`the audience "${id}" of "${subscriber}"`, tagsTestedBy(underTags(body.filter))];
  }
  const subscriptions = await db.query<{ subscriber: string; id: string; body: Subscription }>(
    'SELECT subscriber, id, body FROM subscriptions',
  );
  for (const { subscriber, id, body } of subscriptions) {
    yield [`the subscription "${id}" of "${subscriber}"`, tagsReadBy(body)];
  }
}

/** One use of any of the tags. The answer holds only within a config transaction. */
export async function findTagUse(db: Queryable, names: ReadonlySet<string>): Promise<TagUse | undefined> {
  if (names.size === 0) return undefined;
  for await (const [user, tags] of tagUsers(db)) {
    const tag = tags.find((name) => names.has(name));
    if (tag !== undefined) return { tag, user };
  }
  return undefined;
}
