/** The ways in which a time may be written, as regular expressions whose groups are named for its parts. */
import { InputError } from '../input-error.ts';
import { calendarOf } from '../time/calendar.ts';

const OFFSET =
  '(?<offset>Z|(?:UTC?|GMT)(?:[+-]\\d\\d?(?::?\\d\\d)?)?|[+-]\\d\\d(?::?\\d\\d)?|[+-]\\d:\\d\\d)';
const MONTH_NAME = '(?<month>[a-z]{3,9})';
const HALF_OF_DAY = '(?<half>[AP]M)';
const FRACTION = '(?:[.,](?<fraction>\\d+))?';
const CLOCK = `(?<hour>\\d\\d?)[:.](?<minute>\\d\\d)(?:[:.](?<second>\\d\\d)${FRACTION})?(?:\\s?${HALF_OF_DAY})?`;
const ZONE = '(?<zone>[a-z][\\w/+-]{1,63})';
/** After an offset, Go writes a zone that has no name and its monotonic clock, and JavaScript a zone's long name. */
const AFTER_OFFSET = '(?:(?<=[+-]\\d{4})(?: [+-]\\d+| \\([^()]{1,64}\\)))?';
const GO_MONOTONIC = '(?: m=[+-][\\d.]+)?';
/** An offset, a zone as Java and Trino write it, or both. */
const PLACE = ` ?${OFFSET}?${AFTER_OFFSET}(?:[ []${ZONE}\\]?)?${GO_MONOTONIC}`;
const WEEKDAY = '(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?';

/** ISO 8601, and the other forms that can be read in only one way: the year is first, or the month has a name. */
export const PLAIN_FORMS: readonly RegExp[] = [
  `(?<year>\\d{4})[-/.](?<month>\\d\\d?)[-/.](?<day>\\d\\d?)(?:T| +|-(?=\\d\\d\\.))${CLOCK}`,
  `(?<year>\\d{4})(?<month>\\d\\d)(?<day>\\d\\d)(?:[T ]|(?=\\d{6}))(?<hour>\\d\\d):?(?<minute>\\d\\d)(?::?(?<second>\\d\\d)${FRACTION})?`,
  `(?<year>\\d{4})年(?<month>\\d\\d?)月(?<day>\\d\\d?)日 ?${CLOCK}`,
  `${WEEKDAY}(?<day>\\d\\d?)[-/ ]${MONTH_NAME}[-/ ](?<year>\\d{4})[: ]${CLOCK}`,
  `${WEEKDAY}${MONTH_NAME} +(?<day>\\d\\d?),? (?<year>\\d{4}),? +(?:at )?${CLOCK}`,
]
  .map((form) => form + PLACE)
  // Java's Date and Unix's `date` put the year last.
  .concat(`${WEEKDAY}${MONTH_NAME} +(?<day>\\d\\d?) ${CLOCK} (?:(?:${OFFSET}|${ZONE}) )?(?<year>\\d{4})`)
  .map((form) => new RegExp(`^${form}$`, 'i'));

const PART_OF_LETTER: Record<string, string> = {
  M: 'month',
  d: 'day',
  H: 'hour',
  h: 'hour',
  m: 'minute',
  s: 'second',
};
const LIKELY_MEANT: Record<string, string> = { YYYY: 'yyyy', DD: 'dd', YY: 'yy' };

const refusal = (message: string): InputError => new InputError(message, ['timeFormat']);
const tokensOf = (pattern: string): string[] => pattern.match(/'[^']*'|([a-zA-Z])\1*|./gs) ?? [];

function tokenToRegex(token: string): string {
  const [letter] = token;
  if (token === 'yyyy') return '(?<year>\\d{4})';
  if (token === 'yy') return '(?<year>\\d\\d)';
  // Java and browsers write a narrow space before AM and PM.
  if (token === ' ') return '\\s';
  if (token === 'MMM' || token === 'MMMM') return MONTH_NAME;
  if (token === 'a') return HALF_OF_DAY;
  if (token === '#') return '.';
  if (letter === 'S') return `(?<fraction>\\d{${token.length}})`;
  if (letter === 'X' || letter === 'Z') return OFFSET;
  if (Object.hasOwn(PART_OF_LETTER, letter) && token.length <= 2) {
    return `(?<${PART_OF_LETTER[letter]}>\\d{${token.length},2})`;
  }
  if (/[a-zA-Z]/.test(letter) && token !== 'T') {
    const advice = Object.hasOwn(LIKELY_MEANT, token)
      ? `write ${LIKELY_MEANT[token]}`
      : 'use iso, epoch-s, epoch-ms, epoch-us, epoch-ns, or a pattern of yyyy MM MMM dd HH hh a mm ss SSS XXX';
    throw refusal(`"${token}" is not known: ${advice}`);
  }
  return token.replaceAll("'", '').replace(/[^\w\s]/g, '\\$&');
}

export function compilePattern(pattern: string, timeZone: string | undefined): RegExp {
  const tokens = tokensOf(pattern);
  const regex = tokens.map(tokenToRegex).join('');
  const parts = [...regex.matchAll(/\(\?<(\w+)>/g)].map(([, part]) => part);
  const letters = 'MM is the month, and mm the minute';
  if (new Set(parts).size < parts.length) throw refusal(`names a part twice: ${letters}`);
  if (!['year', 'month', 'day'].every((part) => parts.includes(part))) {
    throw refusal(`needs at least yyyy, MM and dd: ${letters}`);
  }
  if (tokens.some((token) => token[0] === 'h') !== parts.includes('half')) {
    throw refusal('"hh" counts to 12, and goes with "a" for AM or PM: write HH for hours that count to 24');
  }
  if (!parts.includes('offset') && timeZone === undefined) {
    throw new InputError(`is needed, since "${pattern}" has no offset`, ['timeZone']);
  }
  return new RegExp(`^${regex}$`, 'i');
}

/** Refuses a pattern that would read times, but wrongly. A source that is already stored is not asked. */
export function checkPattern(pattern: string, timeZone: string | undefined): void {
  const tokens = tokensOf(pattern);
  const letters = tokens.map(([letter]) => letter.replace('h', 'H')).join('');
  if (/H[^a-zA-Z]*M/.test(letters) && letters.includes('m')) {
    throw refusal('has mm in its date and MM in its time: MM is the month, and mm the minute');
  }
  for (const [part, larger, advice] of [
    ['m', 'H', 'minutes (mm) but no hours (HH)'],
    ['s', 'm', 'seconds (ss) but no minutes (mm)'],
    ['S', 's', 'fractions of a second (S) but no seconds (ss)'],
  ]) {
    if (letters.includes(part) && !letters.includes(larger)) throw refusal(`has ${advice}`);
  }
  if (/H[^a-zA-Z]*s[^a-zA-Z]*m/.test(letters)) throw refusal('has its seconds (ss) before its minutes (mm)');
  const isShort = (token = ''): boolean => /^[MdHhms]$/.test(token);
  if (tokens.some((token, index) => isShort(token) && isShort(tokens[index + 1]))) {
    throw refusal('cannot tell where one number ends and the next begins: write two letters for each');
  }
  const offset = quotedOffsetOf(tokens);
  if (offset !== undefined && timeZone !== undefined && !keepsTo(timeZone, offset)) {
    throw refusal(
      `would read times that say ${offset === 'Z' ? 'UTC' : offset} as those of ${timeZone}: ` +
        'write XXX in place of the quoted text, or # for each of its characters if the times are really local',
    );
  }
}

/** An offset that the pattern passes over as plain text, in place of reading it. */
function quotedOffsetOf(tokens: string[]): string | undefined {
  if (tokens.some((token) => /^[XZ]/.test(token))) return undefined;
  if (tokens.some((token) => /^'[^a-z]*(?:Z|UTC|GMT)'$/i.test(token))) return 'Z';
  return /[+-]\d\d:?\d\d(?='?$)/.exec(tokens.join(''))?.[0];
}

/** Whether the zone has that offset in both winter and summer. */
function keepsTo(timeZone: string, offset: string): boolean {
  return [Date.UTC(2026, 0), Date.UTC(2026, 6)].every((timeMs) =>
    calendarOf(timeZone).shows(timeMs, timeMs + offsetMsOf(offset)),
  );
}

export function offsetMsOf(offset: string): number {
  if (offset.length === 1) return 0;
  const [, sign, hours = '0', minutes = '0'] = /([+-])(\d\d?):?(\d\d)?$/.exec(offset) ?? [];
  if (+hours > 18 || +minutes > 59) throw new InputError('has an impossible offset');
  return (sign === '-' ? -60_000 : 60_000) * (60 * +hours + +minutes);
}
