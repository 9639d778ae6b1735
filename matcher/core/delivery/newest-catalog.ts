import { isLocatingTag } from '../../../shared/live-tags/locating.ts';
import { catalogOf, type TagCatalog } from '../../../shared/model/tag-catalog.ts';
import type { RuleBook } from '../rules/rule-book.ts';

const known = new WeakMap<RuleBook, { number: number; catalog: TagCatalog }>();

/** The tags of the newest config in the book. */
export function newestCatalogOf(book: RuleBook): TagCatalog {
  const { entities, latestNumber: number } = book;
  const cached = known.get(book);
  if (cached?.number === number) return cached.catalog;

  const loaded = [...entities['tag-set'].allAt(number).values()].flatMap(({ tags }) => tags);
  const live = [...entities['live-tag'].allAt(number)];
  const locating = live.filter(([, { body }]) => {
    const source = entities.source.at(body.source, number);
    return source === undefined || isLocatingTag(body, source.body);
  });
  const catalog = catalogOf(
    [...loaded, ...live.map(([name, { type }]) => ({ name, type }))].map(({ name, type }) => [name, type]),
    locating.map(([name]) => name),
  );
  known.set(book, { number, catalog });
  return catalog;
}
