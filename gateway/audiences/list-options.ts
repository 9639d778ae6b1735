import { z } from 'zod';
import type { ListParams } from '../../shared/jobs/job.ts';
import { columnName, fileQuery } from '../jobs/uploads.ts';
import { countryPrefixOf, countryPrefixQuery } from '../tag-sets/country-prefix.ts';

export const MAX_LIST_UPLOAD_BYTES = 2 ** 30;

export const listQuery = z.strictObject({
  key: columnName.optional().describe("A list's column of subjects, if it has several"),
  header: z.enum(['true', 'false']).optional().describe('Whether a list of one column starts with a header'),
  ...countryPrefixQuery,
  ...fileQuery,
});

export function listParams(query: z.infer<typeof listQuery>): ListParams {
  const { key, header, encoding, delimiter } = query;
  const countryPrefix = countryPrefixOf(query);
  return {
    key,
    encoding,
    delimiter,
    countryPrefix,
    header: header === undefined ? undefined : header === 'true',
  };
}
