/**
 * A spreadsheet stores dates, durations and codes as bare numbers, and only a cell's format tells which it is.
 * An amount is read as it is stored, however it is rounded, grouped or scaled for show: 15% is 0.15.
 */
import { format, getFormatInfo, isDateFormat, isValidFormat, TOKEN_DURATION, tokenize } from 'numfmt';
import { DAY_MS } from '../time/calendar.ts';

export type NumberStyle = (value: number) => string;
export type DateSystem = 1900 | 1904;

/** The system of 1900 counts a 29 February 1900 that never was, so its start holds only for the days after that. */
const EPOCH_MS = { 1900: Date.UTC(1899, 11, 30), 1904: Date.UTC(1904, 0, 1) };
const FALSE_LEAP_DAY = 60;
const MAX_DATE_SERIAL = 2_958_465;
/** Under a format that shows no date, fewer days than this are a length of time, and not a day of 1900. */
const MAX_DURATION_DAYS = 366;
/** A spreadsheet keeps 15 digits, and turns the rest to zeros. */
const FIRST_ROUNDED_NUMBER = 1e15;
/** Shown with a leading zero, with the plus of a phone number, or with dashes, as 460-00-7 is. */
const CODE = /^(?:\(?0[\d ()-]*\d|\+[\d ()-]{7,}|\d+(?:-\d+)+)$/;

type TimeKind = 'date' | 'date-time' | 'time' | 'duration';

export const plainNumber: NumberStyle = (value) => {
  if (Math.abs(value) >= FIRST_ROUNDED_NUMBER) return value.toExponential();
  if (Number.isInteger(value)) return String(value);
  // 1.1 × 3 is stored as 3.3000000000000003, but is 3.3 to the spreadsheet, which shows and compares 15 digits.
  const short = Number(value.toPrecision(12));
  return String(short === Number(value.toPrecision(15)) ? short : value);
};

/** Files do not spell out the built-in formats. From 27 on, most are of Chinese, Japanese and Korean editions. */
function builtInTimeKind(id: number): TimeKind | undefined {
  if (id === 22) return 'date-time';
  if (id === 46) return 'duration';
  if ([18, 19, 20, 21, 32, 33, 45, 47].includes(id)) return 'time';
  return (id >= 14 && id <= 17) || (id >= 27 && id <= 36) || (id >= 50 && id <= 58) ? 'date' : undefined;
}

function customTimeKind(code: string): TimeKind | undefined {
  if (tokenize(code).some(({ type }) => type === TOKEN_DURATION)) return 'duration';
  if (!isDateFormat(code)) return undefined;
  const { type } = getFormatInfo(code);
  return type === 'datetime' ? 'date-time' : type === 'time' ? 'time' : 'date';
}

/** `36:00:00`, for a day and a half. */
function durationText(days: number): string {
  const ms = Math.round(Math.abs(days) * DAY_MS);
  const hours = String(Math.floor(ms / 3_600_000)).padStart(2, '0');
  const rest = new Date(ms % 3_600_000).toISOString().slice('yyyy-mm-ddThh'.length);
  return `${days < 0 ? '-' : ''}${hours}${rest.replace(/(\.000)?Z$/, '')}`;
}

function timeStyle(kind: TimeKind, system: DateSystem): NumberStyle {
  return (serial) => {
    if (Math.abs(serial) > MAX_DATE_SERIAL) return plainNumber(serial);
    if (kind === 'duration' || (kind === 'time' && serial < MAX_DURATION_DAYS)) return durationText(serial);
    if (serial < 0) return plainNumber(serial);
    if (serial < 1) return durationText(serial);
    const days = system === 1900 && serial < FALSE_LEAP_DAY ? serial + 1 : serial;
    const iso = new Date(EPOCH_MS[system] + Math.round(days * DAY_MS)).toISOString();
    return iso.replace(kind === 'date' ? /(T00:00:00\.000|\.000)?Z$/ : /(\.000)?Z$/, '');
  };
}

/** A format such as `00000` is how a spreadsheet keeps the leading zeros of a code. */
function codeStyle(code: string): NumberStyle {
  return (value) => {
    if (!Number.isInteger(value) || value < 0 || value >= FIRST_ROUNDED_NUMBER) return plainNumber(value);
    const shown = format(code, value).trim();
    return CODE.test(shown) ? shown : plainNumber(value);
  };
}

/** `custom` is the format's code, if it is not built in. */
export function numberStyle(id: number, custom: string | undefined, system: DateSystem): NumberStyle {
  if (custom !== undefined && !isValidFormat(custom)) return plainNumber;
  const kind = custom === undefined ? builtInTimeKind(id) : customTimeKind(custom);
  if (kind !== undefined) return timeStyle(kind, system);
  return custom === undefined || /[,%]|\.[0#]/.test(custom) ? plainNumber : codeStyle(custom);
}
