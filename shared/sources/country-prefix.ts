/** Brings phone numbers to their national form, so that events and tags agree on who a subject is. */
import { z } from 'zod';
import { InputError } from '../input-error.ts';
import { isIpAddress } from './id-text.ts';

const length = z.int().min(4).max(14);

export const countryPrefixShape = {
  countryCode: z
    .string()
    .regex(/^[1-9]\d{0,2}$/, 'must be 1 to 3 digits, such as "86"')
    .optional(),
  nationalLength: z.union([length, z.array(length).min(1).max(11)]).optional(),
  phoneSpelling: z
    .enum(['any', 'exact'])
    .optional()
    .describe('With `exact`, spaces, dashes, brackets and a trunk 0 make another subject'),
};

export type CountryPrefix = z.infer<z.ZodObject<typeof countryPrefixShape>>;

export function checkCountryPrefix({ countryCode, nationalLength, phoneSpelling }: CountryPrefix): void {
  if (countryCode === undefined && phoneSpelling !== undefined) {
    throw new InputError('is needed with phoneSpelling', ['countryCode']);
  }
  if (countryCode === undefined && nationalLength !== undefined) {
    throw new InputError('is needed with nationalLength', ['countryCode']);
  }
  if (countryCode !== undefined && nationalLength === undefined) {
    throw new InputError(
      `is needed with countryCode, to tell a prefix from a number that merely starts with ${countryCode}`,
      ['nationalLength'],
    );
  }
}

/** A link's `tel:`, spaces, dashes, slashes, brackets, and the invisible marks of direction that address books add. */
const PUNCTUATION = /^tel:|[\s()/\u2010-\u2015\u2212\u200b-\u200f\u202a-\u202e（）-]/g;
/** Where a national number may itself begin with 0: Italy and its enclaves, Côte d'Ivoire, Benin, Gabon and Congo. */
const KEEP_LEADING_ZERO = ['39', '378', '379', '225', '229', '241', '242'];
const DIGITS = /^\+?\d+$/;
const UNSIGNED = /^\d+$/;

/** Only `+` proves a prefix. Digits are one only if they make the number too long, and the rest is not. */
function compilePrefixStripper(countryCode: string, lengths: number[]): (subject: string) => string {
  return (subject) => {
    const hasPlus = subject[0] === '+';
    const start = hasPlus ? 1 : subject[0] === '0' && subject[1] === '0' ? 2 : 0;
    if (!subject.startsWith(countryCode, start)) return subject;
    const end = start + countryCode.length;
    const rest = subject.slice(subject[end] === ' ' || subject[end] === '-' ? end + 1 : end);
    const isPrefix = hasPlus || (lengths.includes(rest.length) && !lengths.includes(subject.length));
    return isPrefix && UNSIGNED.test(rest) ? rest : subject;
  };
}

/** The one form of a subject that events, tables, opt-outs and questions about a person all use. */
export function compileNationalizer({
  countryCode,
  nationalLength = [],
  phoneSpelling,
}: CountryPrefix): (subject: string) => string {
  if (countryCode === undefined) return (subject) => subject;
  const lengths = [nationalLength].flat();
  const stripPrefix = compilePrefixStripper(countryCode, lengths);
  if (phoneSpelling === 'exact') return stripPrefix;

  const hasTrunk = !KEEP_LEADING_ZERO.includes(countryCode);
  const nationalize = (digits: string): string => {
    const number = stripPrefix(digits);
    const isTrunk = hasTrunk && number[0] === '0' && number[1] !== '0' && lengths.includes(number.length - 1);
    return isTrunk ? number.slice(1) : number;
  };
  return (subject) => {
    if (DIGITS.test(subject)) return nationalize(subject);
    // One point is a decimal point.
    const isDotted = subject.indexOf('.') !== subject.lastIndexOf('.') && !isIpAddress(subject);
    const digits = (isDotted ? subject.replaceAll('.', '') : subject)
      .replace('(0)', hasTrunk ? '' : '0')
      .replace(PUNCTUATION, '');
    if (!DIGITS.test(digits)) return subject;
    const number = nationalize(digits);
    // Anything else, such as 12-345, is no phone number, and may differ from 123-45.
    return digits[0] === '+' || lengths.includes(number.length) ? number : subject;
  };
}

/** Tables and sources with one country code must spell its numbers alike, or a list would miss its people. */
export function withSpellingOf<Prefix extends CountryPrefix>(
  prefix: Prefix,
  sources: readonly CountryPrefix[],
): Prefix {
  const isExact = sources.some(
    ({ countryCode, phoneSpelling }) => countryCode === prefix.countryCode && phoneSpelling === 'exact',
  );
  return isExact && prefix.phoneSpelling === undefined ? { ...prefix, phoneSpelling: 'exact' } : prefix;
}

/** What tags follow by default: the prefix of the sources that name one. Undefined if they differ. */
export function commonCountryPrefix(sources: readonly CountryPrefix[]): CountryPrefix | undefined {
  const distinct = new Map<string, CountryPrefix>();
  for (const { countryCode, nationalLength = [] } of sources) {
    const lengths = [nationalLength].flat().sort();
    if (countryCode) distinct.set(`${countryCode} ${lengths}`, { countryCode, nationalLength: lengths });
  }
  return distinct.size > 1 ? undefined : withSpellingOf([...distinct.values()][0] ?? {}, sources);
}
