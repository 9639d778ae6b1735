import type { Queryable } from '../shared/database/database.ts';
import { InputError } from '../shared/input-error.ts';
import type { Source } from '../shared/model/source.ts';
import { type CountryPrefix, commonCountryPrefix, withSpellingOf } from '../shared/sources/country-prefix.ts';

/** Tags lose the prefix that events lose, or they would belong to nobody. `given` is the upload's own choice. */
export async function sourcesCountryPrefix(db: Queryable, given?: CountryPrefix): Promise<CountryPrefix> {
  const sources = (await db.query<{ body: Source }>('SELECT body FROM sources')).map(({ body }) => body);
  const prefix = given === undefined ? commonCountryPrefix(sources) : withSpellingOf(given, sources);
  if (prefix !== undefined) return prefix;
  throw new InputError(
    'the sources strip different country prefixes: send it again with countryCode and nationalLength, or countryCode=none',
  );
}
