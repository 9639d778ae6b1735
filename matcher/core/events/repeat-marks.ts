import { DAY_MS } from '../../../shared/time/calendar.ts';
import { type Lane, laneKey } from './event.ts';

export interface RepeatMark extends Lane {
  /** Every record of this lane below this offset has reached the shard. */
  nextOffset: number;
  /** Set while the source lacks the topic: the first clock after it went, or 0 until the clock moves. */
  goneAtMs?: number;
}

/** Far longer than any pack of a topic that the source has given up can still be on its way. */
const GONE_LANE_LIFETIME_MS = 45 * DAY_MS;

/**
 * Tells an event that intake sent again from a new one. Intake sends each lane to each shard in offset order,
 * without gaps, and never splits a record between packs; so one offset a lane is all there is to remember.
 */
export class RepeatMarks {
  /** The rank, within its record, of the event that was last accepted. With the offset, it identifies that event. */
  line = 0;
  private readonly marks = new Map<string, RepeatMark>();
  private gone: RepeatMark[];
  private lane: Lane | null = null;
  /** The mark of `lane`, or null if its epoch is over. */
  private mark: RepeatMark | null = null;
  private acceptedOffset = -1;

  constructor(marks: readonly RepeatMark[] = []) {
    for (const mark of marks) this.marks.set(laneKey(mark), mark);
    this.gone = marks.filter(({ goneAtMs }) => goneAtMs !== undefined);
  }

  /** `lane` is the pack reader's own object: it is the same for a run of events within one pack. */
  accept(lane: Lane, offset: number): boolean {
    if (lane !== this.lane) this.enter(lane);
    if (this.mark === null) return false;
    // The later events of a record that holds several share the offset of the one just accepted.
    if (offset === this.acceptedOffset) {
      this.line++;
      return true;
    }
    if (offset < this.mark.nextOffset) return false;
    this.line = 0;
    this.mark.nextOffset = offset + 1;
    this.acceptedOffset = offset;
    return true;
  }

  /** The marks of other topics start to age. */
  setTopics(topics: readonly string[]): void {
    const current = new Set(topics);
    for (const mark of this.marks.values())
      mark.goneAtMs = current.has(mark.topic) ? undefined : (mark.goneAtMs ?? 0);
    this.gone = this.list().filter(({ goneAtMs }) => goneAtMs !== undefined);
  }

  expire(clockMs: number): void {
    this.gone = this.gone.filter((mark) => {
      mark.goneAtMs ||= clockMs;
      const hasEnded = mark.goneAtMs + GONE_LANE_LIFETIME_MS <= clockMs;
      if (hasEnded && this.marks.get(laneKey(mark)) === mark) this.marks.delete(laneKey(mark));
      return !hasEnded;
    });
  }

  list(): RepeatMark[] {
    return [...this.marks.values()];
  }

  private enter(lane: Lane): void {
    let mark = this.marks.get(laneKey(lane));
    if (mark === undefined || mark.epoch < lane.epoch) {
      mark = { ...lane, nextOffset: 0 };
      this.marks.set(laneKey(lane), mark);
    }
    this.lane = lane;
    this.mark = mark.epoch === lane.epoch ? mark : null;
    this.acceptedOffset = -1;
  }
}
