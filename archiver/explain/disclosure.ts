/** What a subscriber may be told, by today's grants. */

import { isDeepStrictEqual } from 'node:util';
import { newestCatalogOf } from '../../matcher/core/delivery/newest-catalog.ts';
import { isFenceStillAllowed } from '../../matcher/core/delivery/policy.ts';
import { audienceKeysOf } from '../../matcher/core/rules/audiences.ts';
import { compilePatterns, type Rule } from '../../matcher/core/rules/rule.ts';
import type { RuleBook } from '../../matcher/core/rules/rule-book.ts';
import { ownedKey } from '../../shared/config/change.ts';
import { passes } from '../../shared/filter/evaluate.ts';
import { fieldPaths } from '../../shared/filter/filter.ts';
import { InputError } from '../../shared/input-error.ts';
import type { JsonObject } from '../../shared/json.ts';
import { requireScopeFits } from '../../shared/model/check-scope.ts';
import { watchedField } from '../../shared/model/scenario.ts';
import type { Source } from '../../shared/model/source.ts';
import { type Grants, grantedFields, isGranted, isTagGranted } from '../../shared/model/subscriber.ts';
import { tagsReadBy, tagsTestedBy } from '../../shared/tags/tag-use.ts';
import { ruleAt } from '../rerun.ts';
import type { Outcome } from './judge-firings.ts';
import type { Trace } from './trace.ts';

export class Disclosure {
  readonly fields: readonly string[];
  readonly #book: RuleBook;
  readonly #subscriber: string;
  readonly #grants: Grants;
  readonly #source: Source;

  constructor({ book, name, source }: Trace) {
    const grants = book.entities.subscriber.at(name.subscriber, book.latestNumber)?.grants;
    if (grants === undefined) throw new InputError('the subscriber has been deleted');
    this.#book = book;
    this.#subscriber = name.subscriber;
    this.#grants = grants;
    this.#source = source;
    this.fields = grantedFields(source, grants);
  }

  allowsTag(tag: string): boolean {
    return isTagGranted(this.#grants, tag, newestCatalogOf(this.#book));
  }

  /** Whether the rule, as it stood under that config, read only what is still granted. */
  allowsRule({ subscription, scenario }: Rule, configNumber: number): boolean {
    const { body } = subscription;
    const ofAudiences = audienceKeysOf(subscription).flatMap((key) => {
      const audience = this.#book.entities.audience.at(key, configNumber);
      return audience && 'filter' in audience ? tagsTestedBy(audience.filter) : [];
    });
    const fieldsRead = fieldPaths(compilePatterns(body.filter))
      .flatMap(([root, ...path]) => (root === 'event' ? path.join('.') : []))
      .concat(watchedField(scenario) ?? []);
    return (
      isGranted(this.#grants.scenarios, body.scenario) &&
      [...tagsReadBy(body), ...ofAudiences].every((tag) => this.allowsTag(tag)) &&
      fieldsRead.every((path) =>
        this.fields.some((field) => `${path}.`.normalize().startsWith(`${field}.`.normalize())),
      ) &&
      (body.params.fences ?? []).every((fence) => this.#allowsFence(fence, configNumber)) &&
      this.#fitsScope()
    );
  }

  /** By its last event or, if none has been applied, by the one that waits. */
  allowsSubject({ lastEvent, waitingEvent, tags, hasOptedOut, isOptedOutNow }: Trace): boolean {
    const event = lastEvent ?? waitingEvent;
    if (event === undefined || ((hasOptedOut || isOptedOutNow) && !this.#grants.optOutExempt)) return false;
    return this.allowsEvent(JSON.parse(event.fields), tags);
  }

  allowsEvent(event: JsonObject, tags: JsonObject): boolean {
    return passes(compilePatterns(this.#grants.scope), { event, tags });
  }

  allowsOutcome({ isWithheld, configNumber, document }: Outcome): boolean {
    const rule = ruleAt(this.#book, configNumber);
    if (isWithheld || !rule || !this.allowsRule(rule, configNumber)) return false;
    const { scope = {} } = this.#grants;
    if (document !== undefined) return passes(compilePatterns(scope), document);
    // The copy of a match lacks the fields that a new scope may read.
    const scopeThen = this.#book.entities.subscriber.at(this.#subscriber, configNumber)?.grants.scope;
    return Object.keys(scope).length === 0 || isDeepStrictEqual(scope, scopeThen ?? {});
  }

  #allowsFence(fence: string, configNumber: number): boolean {
    const { entities, latestNumber } = this.#book;
    const subscriber = this.#subscriber;
    const review = entities.subscriber.at(subscriber, latestNumber)?.fenceReview;
    // A subscription outlives the review that forbids its fence by the few changes until it is paused.
    const drawnAt = entities.fence.changedAt(ownedKey(subscriber, fence), configNumber) ?? 0;
    if (review?.forbidden.includes(fence) && drawnAt < review.configNumber) return false;
    return isFenceStillAllowed(fence, { subscriber, configNumber }, this.#book);
  }

  /** One that does not fit would keep nobody out. */
  #fitsScope(): boolean {
    try {
      requireScopeFits(this.#grants.scope, this.#source, newestCatalogOf(this.#book));
      return true;
    } catch (error) {
      if (error instanceof InputError) return false;
      throw error;
    }
  }
}
