/**
 * Every version of the config from the horizon on, with one rule index over all of them.
 * A worker has one book. Each of its shards reads it as of the highest config number in its own log.
 */

import type { Change, ConfigKind, ConfigOfKind, SubscriptionConfig } from '../../../shared/config/change.ts';
import { AudienceUsers, audiencePatterns } from './audiences.ts';
import { EntityVersions } from './entity-versions.ts';
import { FenceGates } from './fence-gates.ts';
import { FenceNumbers } from './fence-numbers.ts';
import { FenceUses } from './fence-uses.ts';
import { Ladder, type Ladders } from './ladder.ts';
import { compileRule, type Rule } from './rule.ts';
import { ScopeTags } from './scope-tags.ts';

export interface AppliedChange {
  readonly number: number;
  readonly kind: ConfigKind;
  readonly key: string;
  readonly addedRules: readonly Rule[];
}

const POLICY_KINDS: readonly ConfigKind[] = ['subscriber', 'opt-out', 'opt-out-list'];

export class RuleBook {
  latestNumber = 0;
  /** Configs before this can no longer be read. */
  horizon = 0;
  /** The last change to an opt-out or to any subscriber: what may be delivered depends on these. */
  lastPolicyChange = 0;
  /** Safeguards and layouts are no rules: the book only counts them. */
  readonly entities: {
    readonly [Kind in Exclude<ConfigKind, 'safeguard' | 'layout'>]: EntityVersions<ConfigOfKind[Kind]>;
  } = {
    source: new EntityVersions(),
    scenario: new EntityVersions(),
    subscriber: new EntityVersions(),
    fence: new EntityVersions(),
    subscription: new EntityVersions(),
    audience: new EntityVersions(),
    'live-tag': new EntityVersions(),
    cells: new EntityVersions(),
    'tag-set': new EntityVersions(),
    'next-tag-set': new EntityVersions(),
    'opt-out': new EntityVersions(),
    'opt-out-list': new EntityVersions(),
    erasure: new EntityVersions(),
  };
  /** The rules with `includePresent`. */
  readonly presenceRules = new Set<Rule>();
  readonly fenceNumbers = new FenceNumbers();
  readonly fenceUses = new FenceUses();
  private readonly gatesBySource = new Map<string, FenceGates>();
  private readonly scopeTags = new ScopeTags();
  private applied: AppliedChange[] = [];
  private readonly currentRules = new Map<string, Rule>();
  private retiredRules: Rule[] = [];
  private readonly laddersBySource = new Map<string, Map<string, Ladder>>();
  private readonly audienceUsers = new AudienceUsers();
  /** By tag: the rules that read it, by their source, and the change that brought the first. */
  private readonly tagReaders = new Map<string, { bySource: Map<string, Set<Rule>>; from: number }>();

  /** Numbers must rise. They have gaps below the horizon, where a thing may arrive before what it refers to. */
  apply(change: Change): void {
    const { number, kind, key } = change;
    if (kind === 'subscription')
      this.audienceUsers.replace(key, this.entities.subscription.at(key, number), change.value);
    (this.entities as Partial<Record<ConfigKind, EntityVersions<unknown>>>)[kind]?.set(
      key,
      change.value,
      number,
    );
    this.latestNumber = number;
    if (change.kind === 'subscriber') this.scopeTags.apply(change);
    if (kind === 'subscriber' && change.value === null) this.fenceUses.noteDeleted(key, number);
    if (POLICY_KINDS.includes(kind)) this.lastPolicyChange = number;
    if (change.kind === 'fence') this.fenceNumbers.apply(change);
    const addedRules = this.subscriptionsTouchedBy(change).flatMap(
      (touched) => this.recompile(touched) ?? [],
    );
    this.applied.push({ number, kind, key, addedRules });
  }

  /** The changes with `after` < number ≤ `through`. `after` is 0 or at least the horizon. */
  changesBetween(after: number, through: number): AppliedChange[] {
    const first = this.applied.findLastIndex(({ number }) => number <= after) + 1;
    return this.applied.slice(first).filter(({ number }) => number <= through);
  }

  /** The subjects that the changes with `after` < number ≤ `through` erase. */
  erasedBetween(after: number, through: number): Set<string> {
    const erasures = this.changesBetween(after, through).filter(({ kind }) => kind === 'erasure');
    return new Set(
      erasures.flatMap(({ key, number }) => this.entities.erasure.at(key, number)?.subjects ?? []),
    );
  }

  laddersOf(sourceId: string): Ladders {
    return this.mutableLaddersOf(sourceId);
  }

  gatesOf(sourceId: string): FenceGates {
    const gates =
      this.gatesBySource.get(sourceId) ?? new FenceGates(this.laddersOf(sourceId), this.fenceNumbers);
    this.gatesBySource.set(sourceId, gates);
    return gates;
  }

  /** The tags that some rule in the book reads, leaving out those first read after config `through`. */
  tagsRead(through = Infinity): Set<string> {
    const tags = new Set<string>();
    for (const [tag, { from }] of this.tagReaders) if (from <= through) tags.add(tag);
    for (const tag of this.scopeTags.through(through)) tags.add(tag);
    return tags;
  }

  /** Every rule in the book that reads the tag, by its source. */
  readersOf(tag: string): ReadonlyMap<string, ReadonlySet<Rule>> {
    return this.tagReaders.get(tag)?.bySource ?? new Map();
  }

  forgetBefore(horizon: number): void {
    if (horizon <= this.horizon) return;
    this.horizon = horizon;
    this.latestNumber = Math.max(this.latestNumber, horizon);
    for (const versions of Object.values(this.entities)) versions.forgetBefore(horizon);
    this.fenceNumbers.forgetBefore(horizon);
    this.fenceUses.forgetBefore(horizon);
    this.scopeTags.forgetBefore(horizon);
    this.applied = this.applied.filter(({ number }) => number > horizon);
    for (const rule of this.retiredRules) if (rule.until <= horizon) this.unindex(rule);
    this.retiredRules = this.retiredRules.filter((rule) => rule.until > horizon);
    for (const [sourceId, ladders] of this.laddersBySource) {
      const isGone = ladders.size === 0 && !this.entities.source.hasAny(sourceId);
      if (!isGone) continue;
      this.laddersBySource.delete(sourceId);
      this.gatesBySource.delete(sourceId);
    }
  }

  private subscriptionsTouchedBy({ kind, key, number }: Change): string[] {
    const where = (touches: (subscription: SubscriptionConfig) => boolean): string[] =>
      [...this.entities.subscription.allAt(number)].flatMap(([key, value]) => (touches(value) ? [key] : []));
    switch (kind) {
      case 'subscription':
        return [key];
      case 'audience':
        return this.audienceUsers.of(key);
      case 'subscriber':
        return where(({ subscriber }) => subscriber === key);
      case 'scenario':
        return where(({ body }) => body.scenario === key);
      case 'source':
        return where(({ body }) => this.entities.scenario.at(body.scenario, number)?.body.source === key);
      default:
        return [];
    }
  }

  private recompile(subscriptionKey: string): Rule | undefined {
    const number = this.latestNumber;
    const old = this.currentRules.get(subscriptionKey);
    if (old !== undefined) {
      old.until = number;
      this.retiredRules.push(old);
      this.currentRules.delete(subscriptionKey);
    }
    const rule = this.compile(subscriptionKey);
    if (rule !== undefined) {
      this.currentRules.set(subscriptionKey, rule);
      this.index(rule);
    } else if (old !== undefined) {
      const ladders = this.laddersOf(old.scenario.source);
      for (const place of old.places) ladders.get(place)?.rungOf(old)?.noteEnded(old);
    }
    return rule;
  }

  private compile(subscriptionKey: string): Rule | undefined {
    const number = this.latestNumber;
    const subscription = this.entities.subscription.at(subscriptionKey, number);
    const scenario = subscription && this.entities.scenario.at(subscription.body.scenario, number)?.body;
    this.fenceUses.set(subscriptionKey, subscription, scenario?.source, number);
    if (subscription === undefined || subscription.activation === null) return undefined;
    const source = scenario && this.entities.source.at(scenario.source, number)?.body;
    const grants = this.entities.subscriber.at(subscription.subscriber, number)?.grants;
    const audiences = audiencePatterns(subscription, (key) => this.entities.audience.at(key, number));
    if (!scenario || !source || !grants || !audiences) return undefined;
    return compileRule(subscription, { scenario, source, grants, audiences }, number);
  }

  private index(rule: Rule): void {
    const ladders = this.mutableLaddersOf(rule.scenario.source);
    for (const place of rule.places) {
      const ladder = ladders.get(place) ?? new Ladder();
      ladders.set(place, ladder);
      ladder.add(rule);
    }
    if (rule.subscription.body.includePresent) this.presenceRules.add(rule);
    this.gatesOf(rule.scenario.source).add(rule);
    this.noteTagReader(rule, 'add');
  }

  private unindex(rule: Rule): void {
    const ladders = this.mutableLaddersOf(rule.scenario.source);
    for (const place of rule.places) {
      ladders.get(place)?.remove(rule);
      if (ladders.get(place)?.rungs.length === 0) ladders.delete(place);
    }
    this.presenceRules.delete(rule);
    this.gatesOf(rule.scenario.source).remove(rule);
    this.noteTagReader(rule, 'delete');
  }

  private noteTagReader(rule: Rule, step: 'add' | 'delete'): void {
    const { source } = rule.scenario;
    for (const tag of rule.tagsRead) {
      const readers = this.tagReaders.get(tag) ?? { bySource: new Map<string, Set<Rule>>(), from: rule.from };
      const rules = readers.bySource.get(source) ?? new Set();
      rules[step](rule);
      if (rules.size === 0) readers.bySource.delete(source);
      else readers.bySource.set(source, rules);
      if (readers.bySource.size === 0) this.tagReaders.delete(tag);
      else this.tagReaders.set(tag, readers);
    }
  }

  private mutableLaddersOf(sourceId: string): Map<string, Ladder> {
    const ladders = this.laddersBySource.get(sourceId) ?? new Map();
    this.laddersBySource.set(sourceId, ladders);
    return ladders;
  }
}
