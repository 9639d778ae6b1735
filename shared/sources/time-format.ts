import { InputError } from '../input-error.ts';
import { calendarOf } from '../time/calendar.ts';

/** Gives milliseconds since 1970, or throws an InputError that completes "the time …". */
export type TimeParser = (value: string | number) => number;

const END_OF_9999_MS = 253_402_300_800_000;
const OFFSET = '(?<offset>[Zz]|[+-]\\d\\d(?::?\\d\\d)?)';
const ISO = new RegExp(
  '^(?<year>\\d{4})-(?<month>\\d\\d)-(?<day>\\d\\d)[Tt ](?<hour>\\d\\d):(?<minute>\\d\\d)' +
    `(?::(?<second>\\d\\d)(?:[.,](?<fraction>\\d+))?)? ?${OFFSET}?$`,
);

const PART_OF_LETTER: Record<string, string> = { M: 'month', d: 'day', H: 'hour', m: 'minute', s: 'second' };

function tokenToRegex(token: string): string {
  const [letter] = token;
  if (token === 'yyyy') return '(?<year>\\d{4})';
  if (letter === 'S') return `(?<fraction>\\d{${token.length}})`;
  if (letter === 'X' || letter === 'Z') return OFFSET;
  if (Object.hasOwn(PART_OF_LETTER, letter) && token.length <= 2) {
    return `(?<${PART_OF_LETTER[letter]}>\\d{${token.length},2})`;
  }
  if (/[a-zA-Z]/.test(letter) && token !== 'T') {
    throw new InputError(
      `"${token}" is not known: use iso, epoch-ms, epoch-s, or a pattern of yyyy MM dd HH mm ss SSS XXX`,
      ['timeFormat'],
    );
  }
  return token.replaceAll("'", '').replace(/[^\w\s]/g, '\\$&');
}

function compilePattern(pattern: string, timeZone: string | undefined): RegExp {
  const regex = (pattern.match(/'[^']*'|([a-zA-Z])\1*|./gs) ?? []).map(tokenToRegex).join('');
  const parts = [...regex.matchAll(/\(\?<(\w+)>/g)].map(([, part]) => part);
  if (new Set(parts).size < parts.length) throw new InputError('names a part twice', ['timeFormat']);
  if (!['year', 'month', 'day'].every((part) => parts.includes(part))) {
    throw new InputError('needs at least yyyy, MM and dd', ['timeFormat']);
  }
  if (!parts.includes('offset') && timeZone === undefined) {
    throw new InputError(`is needed, since "${pattern}" has no offset`, ['timeZone']);
  }
  return new RegExp(`^${regex}$`);
}

function offsetMsOf(offset: string): number {
  const digits = offset.slice(1).replace(':', '');
  const [hours, minutes] = [Number(digits.slice(0, 2)), Number(digits.slice(2))];
  if (hours > 18 || minutes > 59) throw new InputError('has an impossible offset');
  return (offset[0] === '-' ? -60_000 : 60_000) * (60 * hours + minutes);
}

function writtenTime(regex: RegExp, expected: string, timeZone: string | undefined): TimeParser {
  const calendar = timeZone === undefined ? undefined : calendarOf(timeZone);
  return (value) => {
    const parts = regex.exec(String(value).trim())?.groups;
    if (parts === undefined) throw new InputError(`is not ${expected}`);
    const { year, month, day, hour = '0', minute = '0', second = '0', fraction = '', offset } = parts;
    const date = new Date(0);
    const dayMs = date.setUTCFullYear(+year, +month - 1, +day);
    // Second 60 is a leap second.
    if (date.getUTCMonth() !== +month - 1 || +hour > 23 || +minute > 59 || +second > 60) {
      throw new InputError('is not in the calendar');
    }
    const localMs =
      dayMs + ((+hour * 60 + +minute) * 60 + +second) * 1000 + +fraction.padEnd(3, '0').slice(0, 3);
    if (offset !== undefined) return localMs - offsetMsOf(offset);
    if (calendar === undefined) throw new InputError('has no offset, and the source has no timeZone');
    return calendar.instantOf(localMs);
  };
}

function epochTime(unitMs: number, format: string): TimeParser {
  return (value) => {
    if (typeof value === 'string' && !/^\s*\d+(\.\d+)?\s*$/.test(value)) {
      throw new InputError(`is not a whole or decimal number, as ${format} needs`);
    }
    const timeMs = Number(value) * unitMs;
    // 0.331 s is a little less than 331 ms in binary, so round to microseconds before cutting.
    return Number.isInteger(timeMs) ? timeMs : Math.floor(Math.round(timeMs * 1000) / 1000);
  };
}

function parserOf(format: string, timeZone: string | undefined): TimeParser {
  if (format === 'epoch-ms') return epochTime(1, format);
  if (format === 'epoch-s') return epochTime(1000, format);
  if (format === 'iso') return writtenTime(ISO, 'an ISO 8601 date and time', timeZone);
  return writtenTime(compilePattern(format, timeZone), `in the form ${format}`, timeZone);
}

export function compileTimeFormat(format: string, timeZone: string | undefined): TimeParser {
  const parse = parserOf(format, timeZone);
  return (value) => {
    const timeMs = parse(value);
    if (timeMs >= 0 && timeMs < END_OF_9999_MS) return timeMs;
    throw new InputError(`is not between 1970 and 9999 when read as ${format}`);
  };
}
