import { type CountryPrefix, compileNationalizer } from '../../shared/sources/country-prefix.ts';
import { type SubjectKey, subjectOf, toSubjectKey } from '../../shared/subject.ts';

/** Strips the prefix that events lose. A list in another form would exclude nobody. */
export function nationalKeys(prefix: CountryPrefix | undefined): (key: SubjectKey) => SubjectKey {
  if (prefix?.countryCode === undefined) return (key) => key;
  const nationalize = compileNationalizer(prefix);
  return (key) => toSubjectKey(nationalize(subjectOf(key)));
}
