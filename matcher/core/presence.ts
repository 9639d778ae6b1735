import type { Announcement } from './kinds/tracker.ts';
import type { Rule } from './rules/rule.ts';

/** Where the shard stood when it made an announcement. */
export interface Moment {
  readonly clockMs: number;
  readonly configNumber: number;
}

interface Entry {
  readonly key: string;
  readonly rule: Rule;
  readonly fenceId: string | null;
}

/**
 * Decides when each `includePresent` subscription of a source hears of what is already so: once for each
 * activation and fence, at the later of its activation and its `startsAt`.
 */
export class Presence {
  /** By activation and fence. */
  private announced: Map<string, Moment>;
  private configNumber = 0;
  /** In order of `startsAt`. */
  private waiting: Entry[] = [];

  constructor(announced: readonly [key: string, at: Moment][] = []) {
    this.announced = new Map(announced);
  }

  list(): [key: string, at: Moment][] {
    return [...this.announced];
  }

  setRules(rules: readonly Rule[], configNumber: number): void {
    this.configNumber = configNumber;
    const entries = rules.flatMap((rule) =>
      (rule.subscription.body.params.fences ?? [null]).map((fenceId) => ({
        key: `${rule.subscription.activation}/${fenceId ?? ''}`,
        rule,
        fenceId,
      })),
    );
    const keys = new Set(entries.map(({ key }) => key));
    this.announced = new Map(this.list().filter(([key]) => keys.has(key)));
    this.waiting = entries
      .filter(({ key, rule }) => !((this.announced.get(key)?.clockMs ?? Number.NaN) >= rule.startsAtMs))
      .sort((a, b) => a.rule.startsAtMs - b.rule.startsAtMs || (a.key < b.key ? -1 : 1));
  }

  nextStartMs(): number {
    return this.waiting[0]?.rule.startsAtMs ?? Infinity;
  }

  /** The announcements that are due with the clock at `clockMs`. */
  takeDue(clockMs: number): Announcement[] {
    const due = this.waiting.filter(({ rule }) => rule.startsAtMs <= clockMs);
    this.waiting = this.waiting.slice(due.length);
    return due.map((entry) => this.announce(entry, clockMs, clockMs));
  }

  /**
   * A stalled clock never reaches a `startsAt`, so one that the wall clock has passed is announced in the
   * stall. It stays waiting: when the clock does get there, those who arrived meanwhile are announced too.
   */
  takeDueInStall(clockMs: number, wallMs: number): Announcement[] {
    return this.waiting
      .filter(({ key }) => !this.announced.has(key))
      .filter(({ rule }) => rule.startsAtMs <= wallMs)
      .map((entry) => this.announce(entry, entry.rule.startsAtMs, clockMs));
  }

  private announce({ key, rule, fenceId }: Entry, timeMs: number, clockMs: number): Announcement {
    const { clockMs: sinceMs = -Infinity, configNumber: sinceConfig = 0 } = this.announced.get(key) ?? {};
    this.announced.set(key, { clockMs, configNumber: this.configNumber });
    // An edit can take a fence away and give it back while the clock stands, so the activation is not unique.
    const origin = `present/${rule.from}/${sinceMs}`;
    return { rule, fenceId, timeMs, clockMs, sinceMs, sinceConfig, origin };
  }
}
