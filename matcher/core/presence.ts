import type { Announcement } from './kinds/tracker.ts';
import type { Rule } from './rules/rule.ts';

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
  /** By activation and fence: the clock when it was announced. */
  private announcedAtMs: Map<string, number>;
  /** In order of `startsAt`. */
  private waiting: Entry[] = [];

  constructor(announced: readonly [key: string, clockMs: number][] = []) {
    this.announcedAtMs = new Map(announced);
  }

  list(): [key: string, clockMs: number][] {
    return [...this.announcedAtMs];
  }

  setRules(rules: readonly Rule[]): void {
    const entries = rules.flatMap((rule) =>
      (rule.subscription.body.params.fences ?? [null]).map((fenceId) => ({
        key: `${rule.subscription.activation}/${fenceId ?? ''}`,
        rule,
        fenceId,
      })),
    );
    const keys = new Set(entries.map(({ key }) => key));
    this.announcedAtMs = new Map(this.list().filter(([key]) => keys.has(key)));
    this.waiting = entries
      .filter(({ key, rule }) => !((this.announcedAtMs.get(key) ?? Number.NaN) >= rule.startsAtMs))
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
   * A stalled clock never reaches a `startsAt`, so one that the wall clock passes during the stall is announced
   * then. It stays waiting: when the clock does get there, those who arrived meanwhile are announced too.
   */
  takeDueInStall(clockMs: number, fromWallMs: number, toWallMs: number): Announcement[] {
    return this.waiting
      .filter(({ key }) => !this.announcedAtMs.has(key))
      .filter(({ rule }) => rule.startsAtMs >= fromWallMs && rule.startsAtMs <= toWallMs)
      .map((entry) => this.announce(entry, entry.rule.startsAtMs, clockMs));
  }

  private announce({ key, rule, fenceId }: Entry, timeMs: number, clockMs: number): Announcement {
    const sinceMs = this.announcedAtMs.get(key) ?? -Infinity;
    this.announcedAtMs.set(key, clockMs);
    // An edit can take a fence away and give it back while the clock stands, so the activation is not unique.
    return { rule, fenceId, timeMs, sinceMs, origin: `present/${rule.from}/${sinceMs}` };
  }
}
