import { decodeVersionedJson, encodeVersionedJson } from '../format-version.ts';
import type { LeaderTrail, OutgoingRecord } from '../kafka/log.ts';

const VERSION = 2;

/** Each move to another cluster gets a range of epochs, within which a partition may start again. */
export const EPOCHS_PER_MOVE = 1_000_000;

/** How often the source had moved to another cluster when a lane had this epoch. */
export const moveOf = ({ epoch }: { epoch: number }): number => Math.floor(epoch / EPOCHS_PER_MOVE);

/** The record timestamps between which a lane looks for what was taken before its source moved. */
export interface Overlap {
  /** An older record is left out: it has no print to be checked against, or is from before the source. */
  readonly floorMs: number;
  readonly fromMs: number;
  readonly untilMs: number;
}

/** What a record keeps when it is mirrored, as its offset is not. */
export interface LastRecord {
  readonly timestampMs: number;
  readonly checksum: number;
}

/**
 * How far one partition has been read. It is published only once every event before `nextOffset` is in the
 * shard logs, so it is both the stored position and what the source's clock is made from.
 */
export interface LaneMark {
  readonly sourceSerial: number;
  readonly topic: string;
  readonly partition: number;
  readonly epoch: number;
  /** The topic that `nextOffset` belongs to, once it has been read. Brokers before 2.8 give none. */
  readonly topicId?: string;
  readonly nextOffset: number;
  /** The leaders under which it was read. Version 1 has none. */
  readonly trail?: LeaderTrail;
  /** The start offset in the source's config when this was written. Version 1 has none. */
  readonly startOffset?: number;

  /** That the lane has made, in all its epochs. */
  readonly deadLetterCount?: number;
  /** The time of the newest event read; -1 before the first. */
  readonly newestMs: number;
  /** The wall clock when an event was last read; 0 before the first. */
  readonly lastEventAtMs: number;
  /** A wall clock time at which nothing lay beyond `nextOffset`; null while there is a backlog. */
  readonly emptyAtMs: number | null;
  readonly lastRecord?: LastRecord;
  /** Until the lane is past it. */
  readonly overlap?: Overlap;
  /** The source has moved, and this is the lane's last mark on the cluster that it left. */
  readonly hasLeft?: boolean;
  /** Its reader has stopped, and knows that every record which has reached the shards has its print. */
  readonly isFullyPrinted?: boolean;
}

export function encodeLaneMark(mark: LaneMark): OutgoingRecord {
  const key = `${mark.sourceSerial}/${mark.topic}/${mark.partition}`;
  return { key, value: encodeVersionedJson(VERSION, mark) };
}

export function decodeLaneMark(value: Buffer): LaneMark {
  return decodeVersionedJson('progress record', VERSION, value.toString());
}

/** Negative if `a` is behind `b`. */
export const compareMarks = (a: LaneMark, b: LaneMark): number =>
  a.epoch - b.epoch || a.nextOffset - b.nextOffset;

/** The event time that a lane vouches for. An event from the future counts only as far as the wall clock. */
export function reachMsOf(mark: LaneMark): number {
  return mark.newestMs < 0 ? -Infinity : Math.min(mark.newestMs, mark.lastEventAtMs);
}
