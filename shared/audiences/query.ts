/**
 * What is asked of the tag tables about one audience. The gateway and the loader both work it out from the config,
 * so a count is current exactly when it has the same basis: nothing has to remember to mark it stale.
 */

import { createHash } from 'node:crypto';
import type { TagSetConfig } from '../config/change.ts';
import type { Queryable } from '../database/database.ts';
import { checkFilter } from '../filter/check-paths.ts';
import { passes } from '../filter/evaluate.ts';
import { allOf, type Filter, fieldPaths } from '../filter/filter.ts';
import { parseFilter } from '../filter/parse-pattern.ts';
import { InputError } from '../input-error.ts';
import type { JsonObject } from '../json.ts';
import { tagShape, typesIn } from '../model/check-pattern.ts';
import { type Grants, isGranted } from '../model/subscriber.ts';
import type { TagCatalog } from '../model/tag-catalog.ts';
import { tagCatalog } from '../tags/catalog.ts';
import type { TagType } from '../tags/tag-type.ts';
import { checkFitsSql, refusalOf, underTags } from './audience.ts';
import type { Members } from './members.ts';
import type { OptOuts } from './opt-outs.ts';

export interface TagsInForce {
  sets: readonly TagSetConfig[];
  /** Live tags too. */
  types: TagCatalog;
}

/** Read it in a snapshot. */
export async function loadTagsInForce(tx: Queryable): Promise<TagsInForce> {
  const sets = await tx.query<TagSetConfig>('SELECT directory, tags FROM tag_sets ORDER BY id');
  return { sets, types: await tagCatalog(tx) };
}

export interface AudienceQuery {
  /** The audience's filter and its owner's scope. */
  filter: Filter;
  tags: string[];
  /** The sets that own those tags. */
  sets: TagSetConfig[];
  /** The members are the subjects of these that pass the filter: tag sets, or one list. */
  among: TagSetConfig[];
  isList: boolean;
  /** The length of a list under no scope. That is its size, unless someone has opted out. */
  listLength: number | undefined;
  /** Those whom the size leaves out. A list of members leaves them out as it is read. */
  optOuts: OptOuts | undefined;
  /** Changes when the audience or the grants ask something else. */
  question: string;
  /** Changes when the members may, opt-outs aside. */
  basis: string;
  /** Changes when the size may. */
  sizeBasis: string;
}

/** Why there is no size and no list of members. If `isForbidden`, subscriptions cannot use it either. */
export interface NoQuery {
  reason: string;
  isForbidden: boolean;
}

/** Of composed text, which is how filters compare it. */
const digestOf = (value: unknown): string =>
  createHash('sha256').update(JSON.stringify(value).normalize()).digest('base64url').slice(0, 32);

const parseGiven = (pattern: JsonObject | undefined): Filter =>
  pattern === undefined || Object.keys(pattern).length === 0 ? allOf([]) : parseFilter(pattern);

const tagsOf = (filter: Filter): string[] => fieldPaths(filter).map((path) => path.slice(1).join('.'));

function readsOnlyLoadedTags(filter: Filter, { sets }: TagsInForce): boolean {
  const loaded = tagShape(
    sets.flatMap(({ tags }) => tags.map(({ name, type }): [string, TagType] => [name, type])),
  );
  try {
    checkFilter(filter, typesIn(new Map([['tags', loaded]])));
    checkFitsSql(filter);
    return true;
  } catch (error) {
    if (error instanceof InputError) return false;
    throw error;
  }
}

export function queryOf(
  members: Members,
  grants: Grants,
  inForce: TagsInForce,
  allOptOuts?: OptOuts,
): AudienceQuery | NoQuery {
  const refusal = refusalOf(members.body, grants, inForce.types);
  if (refusal !== null) return { reason: `the grants no longer allow it (${refusal})`, isForbidden: true };
  const pattern = members.body === null ? undefined : underTags(members.body.filter);
  const [own, scope] = [parseGiven(pattern), parseGiven(grants.scope)];
  if (!readsOnlyLoadedTags(own, inForce)) {
    return { reason: 'it tests a live tag, which only the matchers hold', isForbidden: false };
  }
  if (!readsOnlyLoadedTags(scope, inForce)) {
    // No detail: a scope may name what the subscriber is not granted.
    return { reason: "the subscriber's scope cannot be decided from loaded tags alone", isForbidden: false };
  }

  const setsWith = (wanted: (tag: string) => boolean): TagSetConfig[] =>
    inForce.sets.filter((set) => set.tags.some(({ name }) => wanted(name)));
  const [ownTags, filter] = [new Set(tagsOf(own)), allOf([own, scope])];
  const tags = new Set(tagsOf(filter));
  const sets = setsWith((tag) => tags.has(tag));
  const isList = members.body === null;
  // A filter that passes a subject with no tags must not count those whom only ungranted sets know.
  const among = isList
    ? [{ directory: members.directory, tags: [] }]
    : setsWith(passes(own, {}) ? (tag) => isGranted(grants.tags, tag) : (tag) => ownTags.has(tag));
  const question = digestOf([pattern ?? members.directory, grants.scope, grants.tags]);
  const basis = digestOf([question, ...[among, sets].map((each) => each.map(({ directory }) => directory))]);
  const optOuts = grants.optOutExempt ? undefined : allOptOuts;
  const sizeBasis = optOuts ? digestOf([basis, optOuts]) : basis;
  const listLength = isList && tags.size === 0 ? members.listed : undefined;
  return { filter, tags: [...tags], sets, among, isList, listLength, optOuts, question, basis, sizeBasis };
}
