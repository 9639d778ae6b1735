import { expect, test } from 'vitest';
import { ALL_GRANTS } from '../../../shared/model/subscriber.ts';
import { RuleBook } from './rule-book.ts';

function scope(book, key, ...tags) {
  const grants = { ...ALL_GRANTS, scope: { tags: Object.fromEntries(tags.map((tag) => [tag, ['yes']])) } };
  const value = tags.length === 0 ? null : { secret: key, grants, quotas: {} };
  book.apply({ number: book.latestNumber + 1, kind: 'subscriber', key, value });
}

test("a scope's tags are read for as long as some shard may judge a held match by it, and no longer", () => {
  const book = new RuleBook();
  const readAfter = (horizon) => {
    book.forgetBefore(horizon);
    return [...book.tagsRead()].sort();
  };
  scope(book, 'shop', 'city', 'age');
  scope(book, 'bank', 'city');
  scope(book, 'shop', 'segment');
  scope(book, 'bank');
  expect([...book.tagsRead(2)].sort()).toEqual(['age', 'city']);
  expect(readAfter(2)).toEqual(['age', 'city', 'segment']);
  expect(readAfter(3)).toEqual(['city', 'segment']);
  expect(readAfter(4)).toEqual(['segment']);
  expect(readAfter(1000)).toEqual(['segment']);
});
