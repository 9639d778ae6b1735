/** Whether an event's time can be what was meant, and which is meant where clocks show it twice. */
import { InputError } from '../input-error.ts';
import { HOUR_MS, isoOf } from '../time/calendar.ts';
import type { DecodedEvent } from './event.ts';

/** A clock that was never set counts from 1970, or from 1980 as GPS does. */
export const EARLIEST_EVENT_MS = Date.UTC(1990, 0);
export const MAX_AHEAD_OF_WALL_MS = 5 * 60_000;
const LATEST_HINTED_MS = Date.UTC(2100, 0);

export const MICROSECONDS_OF_EPOCH_UNIT: Readonly<Record<string, number>> = {
  'epoch-s': 1e6,
  'epoch-ms': 1e3,
  'epoch-us': 1,
  'epoch-ns': 1e-3,
};

/** An event dated outside these is rejected. */
export interface TimeBounds {
  readonly minTimeMs: number;
  readonly maxTimeMs: number;
}

export const timeBoundsAt = (nowMs: number): TimeBounds => ({
  minTimeMs: EARLIEST_EVENT_MS,
  maxTimeMs: nowMs + MAX_AHEAD_OF_WALL_MS,
});

export const isWithin = (
  timeMs: number,
  { minTimeMs = 0, maxTimeMs = Infinity }: Partial<TimeBounds>,
): boolean => timeMs >= minTimeMs && timeMs <= maxTimeMs;

const DATE_IN_DIGITS = /^20\d\d(?:0[1-9]|1[0-2])[0-3]\d(?:\d\d){0,3}$/;

/** Names the format in which a number would be a likely time. Empty if there is none but `tried`. */
export function formatHint(written: number, tried?: string): string {
  const digits = String(written);
  if (DATE_IN_DIGITS.test(digits)) {
    return `: it looks like the timeFormat ${'yyyyMMddHHmmss'.slice(0, digits.length)}`;
  }
  const likely = Object.entries(MICROSECONDS_OF_EPOCH_UNIT).find(([other, microseconds]) => {
    const otherMs = (written * microseconds) / 1000;
    return other !== tried && otherMs >= EARLIEST_EVENT_MS && otherMs < LATEST_HINTED_MS;
  });
  return likely === undefined ? '' : `: it looks like the timeFormat ${likely[0]}`;
}

export function checkEventTime(timeMs: number, bounds: Partial<TimeBounds>, format: string): void {
  if (isWithin(timeMs, bounds)) return;
  const complaint =
    timeMs < (bounds.minTimeMs ?? 0) ? 'is before 1990' : 'is more than 5 minutes in the future';
  const unitMicroseconds: number | undefined = MICROSECONDS_OF_EPOCH_UNIT[format];
  const hint = unitMicroseconds ? formatHint((timeMs * 1000) / unitMicroseconds, format) : '';
  throw new InputError(`its time, ${isoOf(timeMs)}, ${complaint}${hint}`);
}

/** What is known of when a record was written. A time that is not known is -1. */
interface Surroundings {
  /** Kafka's. */
  timestampMs: number;
  /** Of the events before it in its partition. */
  newestMs: number;
  maxTimeMs: number;
}

function isRepeatMeant(firstMs: number, repeatMs: number, { timestampMs, newestMs }: Surroundings): boolean {
  const halfMs = (repeatMs - firstMs) / 2;
  const isNear = (timeMs: number): boolean => timeMs > firstMs - HOUR_MS && timeMs < repeatMs + HOUR_MS;
  // A record is written after its event, give or take the skew of clocks, and most are written at once.
  if (isNear(timestampMs) && timestampMs <= repeatMs + MAX_AHEAD_OF_WALL_MS) {
    return timestampMs >= repeatMs - MAX_AHEAD_OF_WALL_MS;
  }
  // It was written well after both, as in a delayed feed, so its partition says more.
  if (isNear(newestMs) && newestMs > firstMs - halfMs) return newestMs >= firstMs + halfMs;
  return isNear(timestampMs) && timestampMs < repeatMs + halfMs;
}

/** Gives an event in the repeated hour the time that its surroundings show, or else the first. */
export function settleRepeat(event: DecodedEvent, surroundings: Surroundings): void {
  const { timeMs, repeatMs } = event;
  if (repeatMs === undefined || repeatMs > surroundings.maxTimeMs) return;
  if (isRepeatMeant(timeMs, repeatMs, surroundings)) event.timeMs = repeatMs;
}
