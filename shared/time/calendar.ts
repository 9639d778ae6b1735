import { IANAZone } from 'luxon';

export const HOUR_MS = 3_600_000;
export const DAY_MS = 86_400_000;
/** Zones change their offset only on a quarter hour. */
const QUARTER_HOUR_MS = 900_000;
const MAX_REMEMBERED_OFFSETS = 4096;

/** Days, months and times of day in one time zone. Asking Intl costs microseconds, so offsets are remembered. */
export class Calendar {
  private readonly zone: IANAZone;
  private readonly offsetsMs = new Map<number, number>();
  private last = { day: 0, month: 1970 * 12 };

  constructor(timeZone: string) {
    this.zone = IANAZone.create(timeZone);
  }

  /** Local days since 1970. */
  day(timeMs: number): number {
    return Math.floor(this.localMs(timeMs) / DAY_MS);
  }

  /** Local months since year 0. */
  month(timeMs: number): number {
    const day = this.day(timeMs);
    if (day !== this.last.day) {
      const local = new Date(day * DAY_MS);
      this.last = { day, month: local.getUTCFullYear() * 12 + local.getUTCMonth() };
    }
    return this.last.month;
  }

  minuteOfDay(timeMs: number): number {
    return Math.floor((this.localMs(timeMs) - this.day(timeMs) * DAY_MS) / 60_000);
  }

  /** The instant at which the zone's clocks show `localMs`: the first, if they show it twice. */
  instantOf(localMs: number): number {
    const byEarlierOffset = localMs - this.offsetMs(localMs - DAY_MS);
    if (this.localMs(byEarlierOffset) === localMs) return byEarlierOffset;
    const byLaterOffset = localMs - this.offsetMs(localMs + DAY_MS);
    // A time that the zone skipped is read by the offset from before the skip.
    return this.localMs(byLaterOffset) === localMs ? byLaterOffset : byEarlierOffset;
  }

  /** Whether the zone's clocks show `localMs` at that instant. */
  shows(timeMs: number, localMs: number): boolean {
    return this.localMs(timeMs) === localMs;
  }

  /** The later instant at which the zone's clocks show the same as at `timeMs`, if they are put back over it. */
  repeatOf(timeMs: number): number | undefined {
    const backMs = this.offsetMs(timeMs) - this.offsetMs(timeMs + DAY_MS);
    return backMs > 0 && this.shows(timeMs + backMs, this.localMs(timeMs)) ? timeMs + backMs : undefined;
  }

  private offsetMs(timeMs: number): number {
    const quarter = Math.floor(timeMs / QUARTER_HOUR_MS);
    let offsetMs = this.offsetsMs.get(quarter);
    if (offsetMs === undefined) {
      if (this.offsetsMs.size === MAX_REMEMBERED_OFFSETS) this.offsetsMs.clear();
      offsetMs = Math.round(this.zone.offset(quarter * QUARTER_HOUR_MS) * 60_000);
      this.offsetsMs.set(quarter, offsetMs);
    }
    return offsetMs;
  }

  private localMs(timeMs: number): number {
    return timeMs + this.offsetMs(timeMs);
  }
}

const calendars = new Map<string, Calendar>();

export function calendarOf(timeZone = 'UTC'): Calendar {
  const calendar = calendars.get(timeZone) ?? new Calendar(timeZone);
  calendars.set(timeZone, calendar);
  return calendar;
}

const digitsOf = (count: number, width: number): string[] =>
  Array.from({ length: count }, (_, value) => String(value).padStart(width, '0'));
const [TWO_DIGITS, THREE_DIGITS] = [digitsOf(60, 2), digitsOf(1000, 3)];
/** The last day that was written, and its text up to the hour. */
let written = { day: Number.NaN, date: '' };

/** As `Date` writes it. A match has several times, and `Date` takes a microsecond for each. */
export function isoOf(timeMs: number): string {
  const wholeMs = Math.trunc(timeMs);
  const day = Math.floor(wholeMs / DAY_MS);
  if (day !== written.day) written = { day, date: new Date(wholeMs).toISOString().slice(0, -13) };
  const ofDayMs = wholeMs - day * DAY_MS;
  const second = (ofDayMs / 1000) | 0;
  const time = `${TWO_DIGITS[(second / 3600) | 0]}:${TWO_DIGITS[((second / 60) | 0) % 60]}:${TWO_DIGITS[second % 60]}`;
  return `${written.date}${time}.${THREE_DIGITS[ofDayMs % 1000]}Z`;
}
