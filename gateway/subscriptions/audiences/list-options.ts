import { z } from 'zod';
import type { ListParams } from '../../../shared/jobs/job.ts';
import { countryPrefixOf, countryPrefixQuery } from '../../feeds/tag-sets/country-prefix.ts';
import { columnName, fileQuery, forceQuery } from '../../sync/jobs/upload-query.ts';

export const MAX_LIST_UPLOAD_BYTES = 2 ** 30;

export const listQuery = z.strictObject({
  key: columnName.optional().describe("A list's column of subjects, if it has several"),
  header: z.enum(['true', 'false']).optional().describe('Whether a list of one column starts with a header'),
  ...countryPrefixQuery,
  ...fileQuery,
  ...forceQuery,
});

export function listParams(query: z.infer<typeof listQuery>): ListParams {
  const { key, header, encoding, delimiter, decimalMark } = query;
  const countryPrefix = countryPrefixOf(query);
  return {
    key,
    encoding,
    delimiter,
    decimalMark,
    force: query.force === 'true',
    countryPrefix,
    header: header === undefined ? undefined : header === 'true',
  };
}
