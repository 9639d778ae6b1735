/**
 * The entries of a shard's log. Each starts with the format's version and its type:
 *
 *     version u8 | 1 | a pack of events (see the matcher's pack format)
 *     version u8 | 2 | source serial u32 | config number f64 | clock f64 | stalled-at f64
 *     version u8 | 3 | config number f64
 *     version u8 | 4 | as 2 | check's id f64 | the id that it confirms f64
 */
import { checkFormatVersion } from '../format-version.ts';

export const SHARD_LOG_VERSION = 1;
export const PACK_ENTRY = 1;
const CLOCK_ENTRY = 2;
const MARKER_ENTRY = 3;
const CHECKED_CLOCK_ENTRY = 4;

/** Part of a stalled clock, while other sources' matches may be waiting for this one. */
export interface StallCheck {
  /** The wall clock when it was made. */
  id: number;
  /** An earlier check. The source was seen to be stalled and empty after that one was in every shard's log. */
  confirms: number | null;
}

export interface ClockAdvance {
  sourceSerial: number;
  /** The change that defined the source. A shard must have that config first. */
  configNumber: number;
  /** Every event earlier than this that was not late is already in the log. */
  clockMs: number;
  /** Null while the source flows; while it is stalled, the wall clock when this was written. */
  stalledAtMs: number | null;
  check?: StallCheck;
}

export type Entry =
  | { type: 'pack'; body: Buffer }
  | ({ type: 'clock' } & ClockAdvance)
  | { type: 'marker'; configNumber: number };

export function encodeClock(advance: ClockAdvance): Buffer {
  const { check } = advance;
  const bytes = Buffer.alloc(check ? 46 : 30);
  bytes.set([SHARD_LOG_VERSION, check ? CHECKED_CLOCK_ENTRY : CLOCK_ENTRY]);
  bytes.writeUInt32LE(advance.sourceSerial, 2);
  bytes.writeDoubleLE(advance.configNumber, 6);
  bytes.writeDoubleLE(advance.clockMs, 14);
  bytes.writeDoubleLE(advance.stalledAtMs ?? -1, 22);
  if (check === undefined) return bytes;
  bytes.writeDoubleLE(check.id, 30);
  bytes.writeDoubleLE(check.confirms ?? -1, 38);
  return bytes;
}

/** "Config is now N". Repeating a marker, or an older one, changes nothing. */
export function encodeMarker(configNumber: number): Buffer {
  const bytes = Buffer.alloc(10);
  bytes.set([SHARD_LOG_VERSION, MARKER_ENTRY]);
  bytes.writeDoubleLE(configNumber, 2);
  return bytes;
}

export function decodeEntry(bytes: Buffer): Entry {
  checkFormatVersion('shard log entry', bytes[0], SHARD_LOG_VERSION);
  switch (bytes[1]) {
    case PACK_ENTRY:
      return { type: 'pack', body: bytes.subarray(2) };
    case CLOCK_ENTRY:
    case CHECKED_CLOCK_ENTRY: {
      const timeAt = (offset: number): number | null =>
        bytes.readDoubleLE(offset) < 0 ? null : bytes.readDoubleLE(offset);
      return {
        type: 'clock',
        sourceSerial: bytes.readUInt32LE(2),
        configNumber: bytes.readDoubleLE(6),
        clockMs: bytes.readDoubleLE(14),
        stalledAtMs: timeAt(22),
        ...(bytes[1] === CHECKED_CLOCK_ENTRY && {
          check: { id: bytes.readDoubleLE(30), confirms: timeAt(38) },
        }),
      };
    }
    case MARKER_ENTRY:
      return { type: 'marker', configNumber: bytes.readDoubleLE(2) };
    default:
      throw new Error(`a shard log entry has the unknown type ${bytes[1]}`);
  }
}
