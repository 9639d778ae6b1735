import { z } from 'zod';
import { conditionsOf, type Filter, fieldPaths } from '../filter/filter.ts';
import { parseFilter } from '../filter/parse-pattern.ts';
import type { Test } from '../filter/value-test.ts';
import { InputError } from '../input-error.ts';
import type { JsonObject } from '../json.ts';
import { checkMember } from '../model/check-member.ts';
import { checkPattern, tagShape } from '../model/check-pattern.ts';
import { description, pattern } from '../model/primitives.ts';
import { type Grants, grantedTags } from '../model/subscriber.ts';
import type { Subscription } from '../model/subscription.ts';
import type { TagCatalog } from '../model/tag-catalog.ts';
import { didYouMean } from '../near-name.ts';

const MAX_WILDCARD_LENGTH = 1000;

export const audienceBody = z.strictObject({
  description: description.optional(),
  filter: pattern.describe('An EventBridge event pattern over `tags`'),
});
export type AudienceBody = z.infer<typeof audienceBody>;

const isBare = (filter: JsonObject): boolean =>
  !fieldPaths(parseFilter(filter)).some((path) => path.length > 1 && path[0] === 'tags');

/** The filter as a subscription would have it. One that never says `tags` can only mean them. */
export const underTags = (filter: JsonObject): JsonObject => (isBare(filter) ? { tags: filter } : filter);

function textsOf(test: Test): readonly unknown[] {
  switch (test.kind) {
    case 'equals':
      return [...test.values];
    case 'text':
      return [test.text];
    case 'wildcard':
      return test.wildcard.pieces;
    default:
      return [];
  }
}

/** Refuses the two sorts of test that SQL cannot run as the matcher does. */
export function checkFitsSql({ patterns }: Filter): void {
  const check = (test: Test): void => {
    if (test.kind === 'anything-but' || test.kind === 'none-of') test.excluded.forEach(check);
    if (test.kind === 'wildcard' && test.wildcard.pieces.join('*').length > MAX_WILDCARD_LENGTH) {
      throw new InputError(`an audience's wildcard has at most ${MAX_WILDCARD_LENGTH} characters`, test.at);
    }
    if (textsOf(test).some((text) => typeof text === 'string' && /\p{Cs}/u.test(text))) {
      throw new InputError('has half of a surrogate pair', test.at);
    }
  };
  for (const { tests } of patterns.flatMap(conditionsOf)) tests.forEach(check);
}

/** Throws an InputError unless the grants allow this audience. A list has no body. */
export function checkAudience(body: AudienceBody | null, grants: Grants, tags: TagCatalog): void {
  if (body === null) {
    if (grants.subjectIds !== 'plain')
      throw new InputError('a list of subjects needs the grant of plain ids');
    return;
  }
  const { filter } = body;
  if (Object.keys(filter).length === 0) throw new InputError('must test at least one tag', ['filter']);
  const granted = tagShape(grantedTags(grants, tags));
  checkPattern('filter', filter, isBare(filter) ? granted : new Map([['tags', granted]]));
  checkMember(['filter'], () => checkFitsSql(parseFilter(filter)));
}

/** Why the grants do not allow the audience, in words, or null if they do. */
export function refusalOf(...what: Parameters<typeof checkAudience>): string | null {
  try {
    checkAudience(...what);
    return null;
  } catch (error) {
    if (error instanceof InputError) return [error.path.join('.'), error.message].filter(Boolean).join(': ');
    throw error;
  }
}

/** `refusals` has each of the subscriber's audiences, with why the grants forbid it, or null. */
export function checkAudiencesOf(
  subscription: Subscription,
  refusals: ReadonlyMap<string, string | null>,
): void {
  for (const member of ['audience', 'excludeAudience'] as const) {
    const id = subscription[member];
    if (id === undefined) continue;
    const refusal = refusals.get(id);
    if (refusal === undefined) {
      const hint = didYouMean(id, refusals.keys());
      throw new InputError(`there is no audience "${id}", or its list is not loaded yet${hint}`, [member]);
    }
    if (refusal !== null) throw new InputError(`the audience "${id}" is not allowed: ${refusal}`, [member]);
  }
  if (subscription.audience !== undefined && subscription.audience === subscription.excludeAudience) {
    throw new InputError('is the same as audience, so nobody could match', ['excludeAudience']);
  }
}
