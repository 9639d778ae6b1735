import { decodeVersionedJson, encodeVersionedJson } from '../../shared/format-version.ts';
import type { OutgoingRecord } from '../../shared/kafka/log.ts';
import { type Lane, laneKey } from '../core/events/event.ts';

const VERSION = 1;

/**
 * How far one partition has been read. It is published only once every event before `nextOffset` is in the
 * shard logs, so it is both the stored position and what the source's clock is made from.
 */
export interface LaneMark extends Lane {
  readonly sourceSerial: number;
  readonly nextOffset: number;
  /** The time of the newest event read; -1 before the first. */
  readonly newestMs: number;
  /** The wall clock when an event was last read; 0 before the first. */
  readonly lastEventAtMs: number;
  /** A wall clock time at which nothing lay beyond `nextOffset`; null while there is a backlog. */
  readonly emptyAtMs: number | null;
}

export function encodeLaneMark(mark: LaneMark): OutgoingRecord {
  return { key: `${mark.sourceSerial}/${laneKey(mark)}`, value: encodeVersionedJson(VERSION, mark) };
}

export function decodeLaneMark(value: Buffer): LaneMark {
  return decodeVersionedJson('progress record', VERSION, value.toString());
}

/** The event time that a lane vouches for. An event from the future counts only as far as the wall clock. */
export function reachMsOf(mark: LaneMark): number {
  return mark.newestMs < 0 ? -Infinity : Math.min(mark.newestMs, mark.lastEventAtMs);
}
