import { ruleAccount } from '../billing.ts';
import { FilterIndex } from '../filter-index/filter-index.ts';
import type { Stops } from '../stops.ts';
import type { Rung } from './ladder.ts';
import type { Rule } from './rule.ts';

interface Narrowed {
  readonly rungRevision: number;
  readonly stopsRevision: number;
  /** Undefined if the rung's own will do. */
  readonly index: FilterIndex<Rule> | undefined;
}

/**
 * A rung's index is shared by a matcher's shards, and has the rules that one of them has stopped. Where those are most
 * of the rung, that shard keeps an index of the rest, so that an event does not meet a thousand rules for nothing.
 */
export class UnstoppedRules {
  private readonly stops: Stops;
  private narrowed: WeakMap<Rung, Narrowed> | undefined = undefined;

  constructor(stops: Stops) {
    this.stops = stops;
  }

  /** It may still have some rules that are skipped. */
  indexOf(rung: Rung): FilterIndex<Rule> {
    const { stops } = this;
    if (stops.open.size === 0) {
      this.narrowed = undefined;
      return rung.index;
    }
    this.narrowed ??= new WeakMap();
    let narrowed = this.narrowed.get(rung);
    if (narrowed?.rungRevision !== rung.revision || narrowed.stopsRevision !== stops.revision) {
      narrowed = { rungRevision: rung.revision, stopsRevision: stops.revision, index: this.narrow(rung) };
      this.narrowed.set(rung, narrowed);
    }
    return narrowed.index ?? rung.index;
  }

  private narrow({ rules }: Rung): FilterIndex<Rule> | undefined {
    const rest = [...rules].filter((rule) => !this.stops.skips(rule));
    if (2 * rest.length > rules.size) return undefined;
    const index = new FilterIndex<Rule>(ruleAccount);
    for (const rule of rest) index.add(rule, rule.filter);
    return index;
  }
}
