/** Brings phone numbers to their national form, so that events and tags agree on who a subject is. */
import { z } from 'zod';
import { InputError } from '../input-error.ts';

const length = z.int().min(4).max(14);

export const countryPrefixShape = {
  countryCode: z
    .string()
    .regex(/^[1-9]\d{0,2}$/, 'must be 1 to 3 digits, such as "86"')
    .optional(),
  nationalLength: z.union([length, z.array(length).min(1).max(11)]).optional(),
};

export type CountryPrefix = z.infer<z.ZodObject<typeof countryPrefixShape>>;

export function checkCountryPrefix({ countryCode, nationalLength }: CountryPrefix): void {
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

/** Only `+` proves a prefix. Digits are one only if they make the number too long, and the rest is not. */
export function compileNationalizer({
  countryCode,
  nationalLength = [],
}: CountryPrefix): (subject: string) => string {
  if (countryCode === undefined) return (subject) => subject;
  const lengths = [nationalLength].flat();
  const prefixed = new RegExp(`^(\\+|00)?${countryCode}[ -]?(\\d+)$`);
  return (subject) => {
    const [, lead, rest] = prefixed.exec(subject) ?? [];
    if (rest === undefined) return subject;
    return lead === '+' || (lengths.includes(rest.length) && !lengths.includes(subject.length))
      ? rest
      : subject;
  };
}

/** What tags follow by default: the prefix of the sources that name one. Undefined if they differ. */
export function commonCountryPrefix(sources: Iterable<CountryPrefix>): CountryPrefix | undefined {
  const distinct = new Map<string, CountryPrefix>();
  for (const { countryCode, nationalLength = [] } of sources) {
    const lengths = [nationalLength].flat().sort();
    if (countryCode) distinct.set(`${countryCode} ${lengths}`, { countryCode, nationalLength: lengths });
  }
  return distinct.size > 1 ? undefined : ([...distinct.values()][0] ?? {});
}
