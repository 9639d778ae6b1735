import { z } from 'zod';
import { type CountryPrefix, checkCountryPrefix } from '../../../shared/sources/country-prefix.ts';

export const countryPrefixQuery = {
  countryCode: z
    .string()
    .regex(/^([1-9]\d{0,2}|none)$/, 'must be 1 to 3 digits, or "none"')
    .optional()
    .describe('Stripped from subjects, or `none`. By default, the one that the sources name'),
  nationalLength: z
    .string()
    .regex(/^([4-9]|1[0-4])(,([4-9]|1[0-4]))*$/, 'must be numbers from 4 to 14, with commas between')
    .optional()
    .describe('The digits of a number without its country code'),
};

/** Undefined leaves it to the sources. */
export function countryPrefixOf(
  query: z.infer<z.ZodObject<typeof countryPrefixQuery>>,
): CountryPrefix | undefined {
  const prefix = {
    countryCode: query.countryCode === 'none' ? undefined : query.countryCode,
    nationalLength: query.nationalLength?.split(',').map(Number),
  };
  checkCountryPrefix(prefix);
  return query.countryCode === undefined ? undefined : prefix;
}
