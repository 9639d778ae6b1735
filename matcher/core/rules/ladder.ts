/**
 * The rules of one place (a fence and kind, or a scenario), sorted by the level at which they fire:
 *
 *      600 s ─ filter index: r4
 *     1800 s ─ filter index: r1 r2 r9
 *
 * So a dwell or a rising value meets only the rungs that it crosses. No rung is empty. A ladder holds the
 * rules of every config that some shard may still be at; a reader checks `isInForce`.
 */
import { ruleAccount } from '../billing.ts';
import { FilterIndex } from '../filter-index/filter-index.ts';
import { isInForce, type Rule } from './rule.ts';

export class Rung {
  readonly level: number;
  readonly levelTag: string | null;
  readonly rules = new Set<Rule>();
  /** Those of `rules` that have ended and were not replaced. They stay until every shard has checkpointed past them. */
  ended: Set<Rule> | undefined = undefined;
  /** Changes whenever `rules` or `ended` does. */
  revision = 0;
  private builtIndex: FilterIndex<Rule> | undefined;

  constructor(rule: Rule) {
    this.level = rule.level;
    this.levelTag = rule.levelTag;
  }

  /** Built when first needed. Most fences' rungs never need one, and the collector would have to trace them all. */
  get index(): FilterIndex<Rule> {
    if (this.builtIndex === undefined) {
      this.builtIndex = new FilterIndex<Rule>(ruleAccount);
      for (const rule of this.rules) this.builtIndex.add(rule, rule.filter, rule.places.length);
    }
    return this.builtIndex;
  }

  add(rule: Rule): void {
    this.revision++;
    this.rules.add(rule);
    this.builtIndex?.add(rule, rule.filter, rule.places.length);
  }

  remove(rule: Rule): void {
    this.revision++;
    this.rules.delete(rule);
    this.ended?.delete(rule);
    this.builtIndex?.remove(rule);
  }

  noteEnded(rule: Rule): void {
    this.revision++;
    this.ended ??= new Set();
    this.ended.add(rule);
  }

  hasRuleInForce(configNumber: number): boolean {
    for (const rule of this.rules) if (isInForce(rule, configNumber)) return true;
    return false;
  }
}

export class Ladder {
  readonly rungs: Rung[] = [];

  add(rule: Rule): void {
    let rung = this.rungOf(rule);
    if (rung === undefined) {
      rung = new Rung(rule);
      this.rungs.splice(this.firstAbove(rule.level), 0, rung);
    }
    rung.add(rule);
  }

  remove(rule: Rule): void {
    const rung = this.rungOf(rule);
    if (rung === undefined) return;
    rung.remove(rule);
    if (rung.rules.size === 0) this.rungs.splice(this.rungs.indexOf(rung), 1);
  }

  /** The rung of rules that have no level. It may not be the first: a scenario's id can outlive its kind. */
  groundRung(): Rung | undefined {
    const above = this.firstAbove(0);
    return above > 0 && this.rungs[above - 1].level === 0 ? this.rungs[above - 1] : undefined;
  }

  /** The position of the lowest rung strictly above `level`. */
  firstAbove(level: number): number {
    let low = 0;
    for (let high = this.rungs.length; low < high; ) {
      const middle = (low + high) >>> 1;
      if (this.rungs[middle].level > level) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  /** The lowest rung strictly above `level` that this config can see. */
  nextAbove(level: number, configNumber: number): Rung | undefined {
    for (let i = this.firstAbove(level); i < this.rungs.length; i++) {
      if (this.rungs[i].hasRuleInForce(configNumber)) return this.rungs[i];
    }
    return undefined;
  }

  rungOf(rule: Rule): Rung | undefined {
    for (let i = this.firstAbove(rule.level) - 1; i >= 0 && this.rungs[i].level === rule.level; i--) {
      if (this.rungs[i].levelTag === rule.levelTag) return this.rungs[i];
    }
    return undefined;
  }
}

/** By place. */
export type Ladders = ReadonlyMap<string, Ladder>;
