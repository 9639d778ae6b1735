import { type Change, ownedKey } from '../../../shared/config/change.ts';
import { tagsReadBy, tagsTestedBy } from '../../../shared/tags/tag-use.ts';

/** Which tags the matchers hold, as far as the changes tell. Being wrong costs a wait or a pause, never a match. */
export class TagReaders {
  /** By kind and key: tags that are read only once a subscription names their scenario or audience. */
  readonly #offered = new Map<string, string[]>();
  /** By kind and key. */
  readonly #read = new Map<string, string[]>();
  readonly #readerCounts = new Map<string, number>();

  /** Returns whether the change may make the matchers load a tag. */
  apply(change: Change): boolean {
    // It reads no tag, and looking at its value would parse it.
    if (change.kind === 'fence') return false;
    const name = `${change.kind}/${change.key}`;
    const tags = this.#tagsOf(change);
    const isNew = tags.some((tag) => !this.#readerCounts.has(tag));
    const isOffer = change.kind === 'scenario' || change.kind === 'audience';
    const entries = isOffer ? this.#offered : this.#read;
    const isEdit = entries.has(name);
    if (!isOffer) {
      this.#count(entries.get(name) ?? [], -1);
      this.#count(tags, 1);
    }
    if (change.value === null) entries.delete(name);
    else entries.set(name, tags);
    return isNew && (isEdit || !isOffer);
  }

  #tagsOf({ kind, value }: Change): string[] {
    if (value === null) return [];
    switch (kind) {
      case 'scenario':
        return tagsTestedBy(value.body.filter);
      case 'audience':
        return 'filter' in value ? tagsTestedBy(value.filter) : [];
      case 'subscriber':
        return tagsTestedBy(value.grants.scope);
      case 'subscription': {
        const { subscriber, body, activation } = value;
        const audiences = [body.audience, body.excludeAudience].flatMap((id) => id ?? []);
        const offers = [
          `scenario/${body.scenario}`,
          ...audiences.map((id) => `audience/${ownedKey(subscriber, id)}`),
        ];
        return activation === null
          ? []
          : [...tagsReadBy(body), ...offers.flatMap((name) => this.#offered.get(name) ?? [])];
      }
      default:
        return [];
    }
  }

  #count(tags: readonly string[], step: number): void {
    for (const tag of tags) {
      const count = (this.#readerCounts.get(tag) ?? 0) + step;
      if (count === 0) this.#readerCounts.delete(tag);
      else this.#readerCounts.set(tag, count);
    }
  }
}
