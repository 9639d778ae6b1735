/** A lane's reads whose events lie beyond some time, which the shards can only hold until others have caught up. */
export class ReadsAhead {
  eventCount = 0;
  /** Oldest first. */
  private readonly reads: { reachMs: number; eventCount: number }[] = [];

  add(reachMs: number, eventCount: number): void {
    if (eventCount > 0) this.reads.push({ reachMs, eventCount });
    this.eventCount += eventCount;
  }

  /** Forgets the reads that reach no further than `timeMs`, and returns how many events the others have. */
  countBeyond(timeMs: number): number {
    while (this.reads.length > 0 && this.reads[0].reachMs <= timeMs)
      this.eventCount -= this.reads.shift()?.eventCount ?? 0;
    return this.eventCount;
  }
}
