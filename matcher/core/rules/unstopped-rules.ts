import { ruleAccount } from '../billing.ts';
import { FilterIndex } from '../filter-index/filter-index.ts';
import type { Stops } from '../stops.ts';
import type { Rung } from './ladder.ts';
import type { Rule } from './rule.ts';

/** So few ended rules cost less than an index that leaves them out. */
const FEW_ENDED = 16;

interface Narrowed {
  readonly configNumber: number;
  readonly rungRevision: number;
  readonly stopsRevision: number;
  /** Undefined if the rung's own index will do. */
  readonly own: { readonly index: FilterIndex<Rule>; readonly rules: ReadonlySet<Rule> } | undefined;
}

/**
 * A rung's index is shared by a matcher's shards, and has the rules that one of them has stopped, or has seen end. Where
 * those are most of the rung, that shard keeps an index of the rest, so that an event does not meet a thousand rules
 * for nothing.
 */
export class UnstoppedRules {
  private readonly stops: Stops;
  private narrowed: WeakMap<Rung, Narrowed> | undefined = undefined;

  constructor(stops: Stops) {
    this.stops = stops;
  }

  /** It may still have some rules that are skipped. */
  indexOf(rung: Rung, configNumber: number): FilterIndex<Rule> {
    const { stops } = this;
    if (stops.open.size === 0 && (rung.ended?.size ?? 0) <= Math.max(FEW_ENDED, rung.rules.size / 2)) {
      this.narrowed?.delete(rung);
      return rung.index;
    }
    this.narrowed ??= new WeakMap();
    let narrowed = this.narrowed.get(rung);
    if (
      narrowed?.rungRevision !== rung.revision ||
      narrowed.stopsRevision !== stops.revision ||
      (narrowed.configNumber !== configNumber && rung.ended?.size)
    ) {
      const own = this.narrow(rung, configNumber, narrowed?.own);
      narrowed = { configNumber, rungRevision: rung.revision, stopsRevision: stops.revision, own };
      this.narrowed.set(rung, narrowed);
    }
    return narrowed.own?.index ?? rung.index;
  }

  /** Only the rules that have come or gone are filed, or each stop would cost every shard all the others' filters. */
  private narrow({ rules, ended }: Rung, configNumber: number, earlier: Narrowed['own']): Narrowed['own'] {
    const hasEnded = (rule: Rule) => rule.until <= configNumber && ended?.has(rule);
    const rest = new Set([...rules].filter((rule) => !this.stops.skips(rule) && !hasEnded(rule)));
    if (2 * rest.size > rules.size) return undefined;
    const index = earlier?.index ?? new FilterIndex<Rule>(ruleAccount);
    for (const rule of earlier?.rules ?? []) if (!rest.has(rule)) index.remove(rule);
    for (const rule of rest) if (!earlier?.rules.has(rule)) index.add(rule, rule.filter, rule.places.length);
    return { index, rules: rest };
  }
}
