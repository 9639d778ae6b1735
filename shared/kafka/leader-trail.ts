/**
 * Every batch of a log bears the epoch of the leader that wrote it. After an unclean election the new leader may lack
 * records that were read, and gives their offsets to others:
 *
 *     read          e0 e0 e0 e0 e0
 *     new leader    e0 e0 e0 e1 e1 e1        "e0 ends at 3", so reading goes on from 3
 *
 * Kafka's own consumer keeps only the last epoch read (KIP-320). A few more are kept here, because leadership can pass
 * back to the first broker, whose records 3 and 4 must then not be read a second time.
 */
import type { EpochSpan, Fetched, LeaderTrail } from './log.ts';

const MAX_TRAIL_SPANS = 8;

/** The last epoch in the leader's log that is no later than the one asked about, and where it ends. */
export interface EpochEnd {
  leaderEpoch: number;
  endOffset: number;
}

export function extendTrail(trail: LeaderTrail, spans: readonly EpochSpan[] = []): LeaderTrail {
  return spans.reduce((before, [epoch, start, end]): LeaderTrail => {
    const [, knownStart = start, knownEnd = end] = before.find(([each]) => each === epoch) ?? [];
    const others = before.filter(([each]) => each !== epoch).slice(1 - MAX_TRAIL_SPANS);
    return [...others, [epoch, knownStart, Math.max(knownEnd, end)]];
  }, trail);
}

/** The part of a read's spans that lies before `offset`. */
export function spansBefore(offset: number, spans: readonly EpochSpan[] = []): EpochSpan[] {
  return spans
    .filter(([, start, end]) => start < offset || end === offset)
    .map(([epoch, start, end]) => [epoch, start, Math.min(end, offset)]);
}

/** The same records, as one read for each leader that wrote them. */
export function splitByLeader(fetched: Fetched): Fetched[] {
  const { spans = [] } = fetched;
  if (spans.length <= 1) return [fetched];
  return spans.map((span, index) => {
    const isLast = index === spans.length - 1;
    const [startOffset, nextOffset] = [spans[index - 1]?.[2] ?? 0, isLast ? fetched.nextOffset : span[2]];
    const forEach: Fetched['forEach'] = (visit) =>
      fetched.forEach((record) => {
        if (record.offset >= startOffset && record.offset < nextOffset) visit(record);
      });
    return { ...fetched, forEach, nextOffset, spans: [span], caughtUp: isLast && fetched.caughtUp };
  });
}

/**
 * Where to go on, if the log does not hold all that was read before `offset`. `endOf` asks the leader, and gives
 * nothing for an epoch that cannot have been cut short.
 */
export async function findDivergence(
  trail: LeaderTrail,
  offset: number,
  endOf: (leaderEpoch: number) => Promise<EpochEnd | undefined>,
): Promise<{ offset: number; trail: LeaderTrail } | undefined> {
  const last = trail.at(-1);
  for (let span = last, readToOffset = offset; span; readToOffset = span[2]) {
    const { leaderEpoch, endOffset } = (await endOf(span[0])) ?? {
      leaderEpoch: span[0],
      endOffset: Infinity,
    };
    if (leaderEpoch >= span[0]) {
      if (span === last && endOffset >= offset) return undefined;
      return { offset: Math.min(endOffset, readToOffset), trail: extendTrail(trail, [span]) };
    }
    [span] = trail.filter(([epoch]) => epoch <= leaderEpoch).sort(([a], [b]) => b - a);
    if (span) continue;
    // The leader has none of the epochs that were read. That is no loss if they were empty.
    const firstOffset = Math.min(endOffset, ...trail.map(([, start]) => start));
    return firstOffset < offset ? { offset: firstOffset, trail: [] } : undefined;
  }
  return undefined;
}
