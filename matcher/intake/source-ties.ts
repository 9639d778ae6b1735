/**
 * How one source is tied to others, by subscriptions of one that read live tags of the other.
 *
 * The shards hold something for each event by which one of two tied sources is ahead, so that one pauses. It is
 * measured against the other's slowest lane, and not against its clock, which is behind that by the lateness. So the
 * slowest lane of all is never paused, and no circle of sources can wait for ever.
 */

import { tiesAt, tiesSinceHorizon, waitingMatchesPerEvent } from '../core/across/ties.ts';
import type { RuleBook } from '../core/rules/rule-book.ts';
import type { SourceView } from './source-view.ts';

/** A drained source's lanes report more often than this. Without that, it may have a backlog that nobody reads. */
const DRAINED_LEASE_MS = 15_000;

/** A waiting match takes many times the memory of a past value, though not every event makes one. */
const WEIGHT_OF_MATCH = 5;

/** Undefined for a source that is paused or deleted. */
export type ViewOf = (sourceId: string) => SourceView | undefined;

export class SourceTies {
  private readonly sourceId: string;
  private readonly book: RuleBook;
  private readonly viewOf: ViewOf;
  private known = { latestNumber: -1, horizon: -1, tied: [] as string[], isAwaited: false, eventWeight: 1 };

  constructor(sourceId: string, book: RuleBook, viewOf: ViewOf) {
    this.sourceId = sourceId;
    this.book = book;
    this.viewOf = viewOf;
  }

  /** Whether some shard may still be making matches that wait for this source. */
  get isAwaited(): boolean {
    return this.current().isAwaited;
  }

  /** What one event counts for while the source is ahead. It may leave a waiting match for each rule that reads across. */
  get eventWeight(): number {
    return this.current().eventWeight;
  }

  /** Whether matches from before the horizon could be waiting for it. */
  get mayHaveBeenAwaited(): boolean {
    const { entities, latestNumber } = this.book;
    const tags = [...entities['live-tag'].allAt(latestNumber).values()];
    return (
      entities.source.allAt(latestNumber).size > 1 && tags.some(({ body }) => body.source === this.sourceId)
    );
  }

  /** How far the slowest of the tied sources has been read. Those that are paused or drained do not count. */
  slowestReachMs(): number {
    let slowestMs = Infinity;
    for (const other of this.current().tied.flatMap((id) => this.viewOf(id) ?? [])) {
      if (other.seenDrainedAtMs() > Date.now() - DRAINED_LEASE_MS) continue;
      const { frontierMs, clockMs } = other.reading();
      // A quiet source's clock runs on past its events.
      slowestMs = Math.min(
        slowestMs,
        Math.max(frontierMs, clockMs + other.config.body.latenessSeconds * 1000),
      );
    }
    return slowestMs;
  }

  private current(): SourceTies['known'] {
    const { book, sourceId } = this;
    const { latestNumber, horizon } = book;
    if (this.known.latestNumber === latestNumber && this.known.horizon === horizon) return this.known;
    const pairs = tiesAt(book, latestNumber).map(({ reader, awaited }) => [reader, awaited]);
    const tied = pairs.flatMap((pair) =>
      pair.includes(sourceId) ? pair.filter((id) => id !== sourceId) : [],
    );
    const isAwaited = tiesSinceHorizon(book).some(({ awaited }) => awaited === sourceId);
    const eventWeight = Math.max(1, WEIGHT_OF_MATCH * waitingMatchesPerEvent(book, latestNumber, sourceId));
    this.known = { latestNumber, horizon, tied: [...new Set(tied)], isAwaited, eventWeight };
    return this.known;
  }
}
