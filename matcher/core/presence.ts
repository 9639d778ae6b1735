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

const NONE: readonly never[] = [];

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
  /** Of every rule in force, whether announced or not. */
  private entries: Entry[] = [];
  /** By scenario id: the clocks of the announcements that another is still to follow. */
  private readonly earlyClocks = new Map<string, number[]>();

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
    this.entries = entries;
    const keys = new Set(entries.map(({ key }) => key));
    this.announced = new Map(this.list().filter(([key]) => keys.has(key)));
    this.waiting = entries
      .filter(({ key, rule }) => !((this.announced.get(key)?.clockMs ?? Number.NaN) >= rule.startsAtMs))
      .sort((a, b) => a.rule.startsAtMs - b.rule.startsAtMs || (a.key < b.key ? -1 : 1));
    this.noteEarlyClocks();
  }

  earlyClocksOf(scenarioId: string): readonly number[] {
    return (this.earlyClocks.size > 0 && this.earlyClocks.get(scenarioId)) || NONE;
  }

  nextStartMs(): number {
    return this.waiting[0]?.rule.startsAtMs ?? Infinity;
  }

  /**
   * The announcements that are due with the clock at `clockMs`. If the config's fences are not judged yet, they leave
   * out those whom that will find inside.
   */
  takeDue(clockMs: number, areFencesJudged = true): Announcement[] {
    const due = this.waiting.filter(({ rule }) => rule.startsAtMs <= clockMs);
    this.waiting = this.waiting.slice(due.length);
    const throughConfig = areFencesJudged ? this.configNumber : this.configNumber - 1;
    const announcements = due.map((entry) => ({ ...this.announce(entry, clockMs, clockMs), throughConfig }));
    this.noteEarlyClocks();
    return announcements;
  }

  /** The announcements of those whom this config has found inside a fence, which `hasFound` must know. */
  ofFound(clockMs: number, hasFound: (rule: Rule, fenceId: string) => boolean): Announcement[] {
    const moment = { timeMs: clockMs, clockMs, sinceMs: 0, sinceConfig: 0, throughConfig: this.configNumber };
    return this.entries
      .filter(({ rule, fenceId }) => rule.scenario.kind === 'enter' && hasFound(rule, fenceId ?? ''))
      .map(({ rule, fenceId }) => ({ rule, fenceId, ...moment, isOfFound: true, origin: '' }));
  }

  /**
   * A stalled clock never reaches a `startsAt`, so one that the wall clock has passed is announced in the
   * stall. It stays waiting: when the clock does get there, those who arrived meanwhile are announced too.
   */
  takeDueInStall(clockMs: number, wallMs: number): Announcement[] {
    const announcements = this.waiting
      .filter(({ key }) => !this.announced.has(key))
      .filter(({ rule }) => rule.startsAtMs <= wallMs)
      .map((entry) => this.announce(entry, entry.rule.startsAtMs, clockMs));
    if (announcements.length > 0) this.noteEarlyClocks();
    return announcements;
  }

  private noteEarlyClocks(): void {
    this.earlyClocks.clear();
    for (const { key, rule, fenceId } of this.waiting) {
      const clockMs = fenceId === null ? this.announced.get(key)?.clockMs : undefined;
      const { scenario } = rule.subscription.body;
      if (clockMs !== undefined && !this.earlyClocksOf(scenario).includes(clockMs))
        this.earlyClocks.set(scenario, [...this.earlyClocksOf(scenario), clockMs]);
    }
  }

  private announce({ key, rule, fenceId }: Entry, timeMs: number, clockMs: number): Announcement {
    const { clockMs: sinceMs = -Infinity, configNumber: sinceConfig = 0 } = this.announced.get(key) ?? {};
    this.announced.set(key, { clockMs, configNumber: this.configNumber });
    // An edit can take a fence away and give it back while the clock stands, so the activation is not unique.
    const origin = `present/${rule.from}/${sinceMs}`;
    // A checkpoint may hold it, and JSON has no infinity. No event is dated before 1970.
    const since = { sinceMs: Math.max(sinceMs, -1), sinceConfig };
    return {
      rule,
      fenceId,
      timeMs,
      clockMs,
      ...since,
      throughConfig: this.configNumber,
      isOfFound: false,
      origin,
    };
  }
}
