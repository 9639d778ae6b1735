import type { AppliedChange } from '../rules/rule-book.ts';
import type { ShardConfig } from '../rules/shard-config.ts';
import { AwaitingRules } from './awaiting-rules.ts';
import type { Tie } from './ties.ts';
import type { Candidate, WaitingRoom } from './waiting-room.ts';

interface TagClocks {
  isFinalAt(tag: string, timeMs: number): boolean;
}

/** One source as a reader of others: which of its matches must wait, and where they do. */
export class SourceWaits {
  readonly room: WaitingRoom;
  /** The other sources' tags that its rules in force read. */
  tags: string[] = [];
  private readonly sourceId: string;
  private readonly liveTags: TagClocks;
  private readonly takeBatch: () => number;
  private rules: AwaitingRules | undefined = undefined;
  private batch: number | undefined = undefined;

  constructor(sourceId: string, room: WaitingRoom, liveTags: TagClocks, takeBatch: () => number) {
    this.sourceId = sourceId;
    this.room = room;
    this.liveTags = liveTags;
    this.takeBatch = takeBatch;
  }

  /** `changes` are those since the last config. */
  configure(config: ShardConfig, ties: readonly Tie[], changes: readonly AppliedChange[]): void {
    const { rules } = this;
    const outdates = ({ kind, addedRules }: AppliedChange): boolean =>
      kind === 'live-tag' ||
      addedRules.some((rule) => rule.scenario.source === this.sourceId && rules?.of(rule));
    this.tags = ties.flatMap(({ reader, tag }) => (reader === this.sourceId ? tag : []));
    if (this.tags.length === 0) this.rules = undefined;
    else if (rules === undefined || changes.some(outdates))
      this.rules = new AwaitingRules(this.sourceId, config);
  }

  /** Undefined if no rule need wait with what happens at this time: every source that is read has passed it. */
  rulesAwaitingAt(timeMs: number): AwaitingRules | undefined {
    if (this.rules === undefined) return undefined;
    for (const tag of this.tags) if (!this.liveTags.isFinalAt(tag, timeMs)) return this.rules;
    return undefined;
  }

  /** The batch of the matches that have fired since `endBatch`. */
  batchAtHand(): number {
    this.batch ??= this.takeBatch();
    return this.batch;
  }

  endBatch(): void {
    this.batch = undefined;
  }

  /**
   * Keeps the candidates that have a question, and those whose subscription has earlier ones waiting. Returns the
   * others. They must be in order of time.
   */
  keepWaiting<Each extends Candidate>(candidates: Each[], turnMsOf: (timeMs: number) => number): Each[] {
    const { room } = this;
    if (this.rules === undefined && room.size === 0) return candidates;
    const batch = this.batchAtHand();
    return candidates.filter((candidate) => {
      const { match, question } = candidate;
      if (question === undefined && room.sizeOf(match.subscriptionSerial) === 0) return true;
      room.add(candidate, turnMsOf(match.timeMs), batch);
      return false;
    });
  }
}
