/** The usage topic: a record for each run of a matcher, with what it has sent to each subscriber on that one's day. */
import { decodeVersionedJson, encodeVersionedJson } from '../format-version.ts';
import type { OutgoingRecord, RecordView } from '../kafka/log.ts';
import type { Quotas } from '../model/subscriber.ts';
import { calendarOf } from '../time/calendar.ts';

const VERSION = 1;

export interface Usage {
  /** Rises with each record of one matcher. */
  sequence: number;
  rows: [subscriber: string, day: number, matches: number][];
}

export const quotaDayOf = ({ timeZone }: Quotas, nowMs: number): number => calendarOf(timeZone).day(nowMs);

export function encodeUsage(matcher: string, usage: Usage | null): OutgoingRecord {
  return { key: matcher, value: usage && encodeVersionedJson(VERSION, usage) };
}

export class UsageBoard {
  readonly byMatcher = new Map<string, Usage>();

  /** Returns whose record it is. */
  apply(record: Pick<RecordView, 'key' | 'value'>): string {
    const [matcher, value] = [String(record.key()), record.value()];
    if (value === null) this.byMatcher.delete(matcher);
    else this.byMatcher.set(matcher, decodeVersionedJson('usage record', VERSION, value.toString()));
    return matcher;
  }

  sentTo(subscriber: string, day: number, exceptBy?: string): number {
    let total = 0;
    for (const [matcher, { rows }] of this.byMatcher) {
      if (matcher !== exceptBy)
        total += rows.find((row) => row[0] === subscriber && row[1] === day)?.[2] ?? 0;
    }
    return total;
  }

  copy(): UsageBoard {
    const board = new UsageBoard();
    for (const [matcher, usage] of this.byMatcher) board.byMatcher.set(matcher, usage);
    return board;
  }
}
