import { passes } from '../../shared/filter/evaluate.ts';
import { subjectOf } from '../../shared/subject.ts';
import type { EventFields } from './events/event-fields.ts';
import { Firing, type Phase } from './firing.ts';
import type { Match } from './match.ts';
import type { Rung } from './rules/ladder.ts';
import { hasOptedOut } from './rules/opt-outs.ts';
import { isInForce, type Rule } from './rules/rule.ts';
import type { ShardConfig } from './rules/shard-config.ts';
import type { LiveTagReader } from './rules/subject-tags.ts';
import type { Cooldowns } from './state/cooldowns.ts';
import type { SubjectTable } from './state/subject-table.ts';

export interface MatchSink {
  accept(match: Match, suppressed: boolean): void;
}

interface Candidate {
  readonly match: Match;
  readonly rule: Rule;
  readonly slot: number;
  readonly phase: Phase;
  suppressed: boolean;
}

/** Turns what happens to subjects into matches: filters and time bounds at once, cooldowns at `flush`. */
export class Emitter {
  config: ShardConfig;
  private readonly subjects: SubjectTable;
  private readonly liveTags: LiveTagReader;
  private readonly firing = new Firing();
  private readonly passed: Rule[] = [];
  private candidates: Candidate[] = [];

  constructor(subjects: SubjectTable, config: ShardConfig, liveTags: LiveTagReader) {
    this.liveTags = liveTags;
    this.subjects = subjects;
    this.config = config;
  }

  /** The matches that await `flush`. */
  get pendingCount(): number {
    return this.candidates.length;
  }

  /** Starts describing a happening. The caller adds what its kind knows, then offers it to rules. */
  begin(slot: number, timeMs: number, phase: Phase, fields: EventFields, origin: number | string): Firing {
    const { firing } = this;
    firing.slot = slot;
    firing.timeMs = timeMs;
    firing.phase = phase;
    firing.fields = fields;
    firing.origin = origin;
    firing.tags = this.config.tags.select(this.subjects.keyAt(slot), timeMs, this.liveTags);
    firing.forPresenceRules = false;
    firing.fence = firing.previous = firing.total = firing.exitReason = undefined;
    return firing;
  }

  offer(rung: Rung): void {
    const { passed } = this;
    rung.index.match(this.firing, passed);
    if (passed.length === 0) return;
    // The index's order depends on what the worker has done before, which must not show in the output.
    passed.sort((a, b) => a.subscription.serial - b.subscription.serial);
    for (const rule of passed) this.admit(rule);
    passed.length = 0;
  }

  offerTo(rule: Rule): void {
    if (passes(rule.filter, this.firing)) this.admit(rule);
  }

  /** Call once an instant is complete: which of its matches a cooldown lets through depends on all of them. */
  flush(cooldowns: Cooldowns, sink: MatchSink): void {
    const { candidates } = this;
    if (candidates.length === 0) return;
    this.candidates = [];
    candidates.sort((a, b) => a.match.timeMs - b.match.timeMs || a.phase - b.phase);
    const limited = candidates.filter(({ rule }) => rule.cooldownMs > 0).sort(byTimeThenFence);
    for (const candidate of limited) {
      candidate.suppressed = !cooldowns.admit(candidate.slot, candidate.rule, candidate.match.timeMs);
    }
    for (const { match, suppressed } of candidates) sink.accept(match, suppressed);
  }

  private admit(rule: Rule): void {
    const { firing } = this;
    const { subscription } = rule;
    if (!isInForce(rule, this.config.number) || !rule.isOpenAt(firing.timeMs)) return;
    if (firing.forPresenceRules && !subscription.body.includePresent) return;
    if (rule.excluded !== null && passes(rule.excluded, firing)) return;
    const subject = subjectOf(this.subjects.keyAt(firing.slot));
    if (!rule.isOptOutExempt && hasOptedOut(subject, this.config)) return;
    const match: Match = {
      subscriber: subscription.subscriber,
      subscriptionSerial: subscription.serial,
      scenario: subscription.body.scenario,
      source: rule.scenario.source,
      topic: subscription.topic,
      format: subscription.body.format === 'avro' ? 'avro' : undefined,
      expiresAtMs: rule.lifetimeMs && firing.timeMs + rule.lifetimeMs,
      subject,
      timeMs: firing.timeMs,
      configNumber: this.config.number,
      cause: firing.cause(),
      data: firing.dataFor(rule),
    };
    this.candidates.push({ match, rule, slot: firing.slot, phase: firing.phase, suppressed: false });
  }
}

function byTimeThenFence({ match: a }: Candidate, { match: b }: Candidate): number {
  const fenceA = a.data.fence ?? '';
  const fenceB = b.data.fence ?? '';
  return a.timeMs - b.timeMs || (fenceA < fenceB ? -1 : fenceA > fenceB ? 1 : 0);
}
