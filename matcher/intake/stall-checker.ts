import type { StallCheck } from '../../shared/shard-log/entry.ts';
import type { SourceTies } from './source-ties.ts';

type Ties = Pick<SourceTies, 'isAwaited' | 'mayHaveBeenAwaited'>;

/** Decides when a clock's keeper writes a check. `core/across/stall-checks.ts` says what the shards make of them. */
export class StallChecker {
  private readonly ties: Ties;
  /** Matches may be waiting that no confirmed check has followed. They outlast the rule that made them. */
  private isOwed: boolean;
  private last: { id: number; storedAtMs: number } | undefined = undefined;
  /** The checks made since the source was last awaited. The second confirms one that follows every waiting match. */
  private endedChecks = 0;

  constructor(ties: Ties) {
    this.ties = ties;
    this.isOwed = ties.mayHaveBeenAwaited;
  }

  /** `seenDrainedAtMs` is the latest time at which the source is known to have had all its events applied, and no backlog. */
  isDue(seenDrainedAtMs: number): boolean {
    if (this.ties.isAwaited) {
      this.isOwed = true;
      this.endedChecks = 0;
    }
    return this.isOwed && seenDrainedAtMs > (this.last?.storedAtMs ?? -Infinity);
  }

  /** Only when one is due. It must then be written. */
  next(nowMs: number): StallCheck {
    if (!this.ties.isAwaited && ++this.endedChecks === 2) this.isOwed = false;
    return { id: Math.max(nowMs, (this.last?.id ?? 0) + 1), confirms: this.last?.id ?? null };
  }

  /** Once every shard's log has the check that `next` gave. */
  noteStored({ id }: StallCheck, nowMs: number): void {
    this.last = { id, storedAtMs: nowMs };
  }
}
