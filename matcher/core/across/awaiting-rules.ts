import type { Expression, Filter } from '../../../shared/filter/filter.ts';
import { ruleAccount } from '../billing.ts';
import { FilterIndex } from '../filter-index/filter-index.ts';
import type { Rung } from '../rules/ladder.ts';
import type { Rule } from '../rules/rule.ts';
import type { ShardConfig } from '../rules/shard-config.ts';
import { Terms } from './terms.ts';

export interface AwaitingRule {
  /** The rule's filter without its conditions on awaited tags. What fails this need not wait. */
  readonly screen: Filter;
  readonly terms: Terms;
}

/** Which of one source's rules read other sources' live tags, and what can be asked before those are known. */
export class AwaitingRules {
  /** Every live tag of another source. */
  readonly foreignTags: ReadonlySet<string>;
  private readonly byRule = new WeakMap<Rule, AwaitingRule | null>();
  private readonly screens = new WeakMap<Rung, FilterIndex<Rule>>();

  constructor(sourceId: string, { book, number }: ShardConfig) {
    const tags = [...book.entities['live-tag'].allAt(number)];
    this.foreignTags = new Set(tags.flatMap(([name, { body }]) => (body.source === sourceId ? [] : name)));
  }

  /** Null for a rule that reads no other source. */
  of(rule: Rule): AwaitingRule | null {
    let awaiting = this.byRule.get(rule);
    if (awaiting === undefined) {
      const awaited = [...new Set(rule.tagsRead)].filter((tag) => this.foreignTags.has(tag));
      awaiting =
        awaited.length === 0
          ? null
          : { screen: withoutTags(rule.filter, awaited), terms: Terms.of(rule, awaited) };
      this.byRule.set(rule, awaiting);
    }
    return awaiting;
  }

  /** The rung's awaiting rules, by their screens. It lacks those added later, which call for a new `AwaitingRules`. */
  screensOf(rung: Rung): FilterIndex<Rule> {
    let index = this.screens.get(rung);
    if (index === undefined) {
      index = new FilterIndex<Rule>(ruleAccount);
      for (const rule of rung.rules) {
        const awaiting = this.of(rule);
        if (awaiting !== null) index.add(rule, awaiting.screen, rule.places.length);
      }
      this.screens.set(rung, index);
    }
    return index;
  }
}

/** Filters have no "not" above a condition, so one that is taken to hold can only let more through. */
function withoutTags({ patterns }: Filter, tags: readonly string[]): Filter {
  const rest = (expression: Expression): Expression[] => {
    if (expression.kind === 'field') {
      const [root, ...name] = expression.path;
      return root === 'tags' && tags.includes(name.join('.')) ? [] : [expression];
    }
    const parts = expression.parts.flatMap(rest);
    const holds = expression.kind === 'all' ? parts.length === 0 : parts.length < expression.parts.length;
    return holds ? [] : [{ kind: expression.kind, parts }];
  };
  return { patterns: patterns.flatMap(rest) };
}
