import { z } from 'zod';
import { CRS_NAMES } from '../../../shared/geo/crs.ts';
import { columnName, fileQuery, repeatable } from '../../sync/jobs/upload-query.ts';

/** How to read a table of cells. */
export const cellOptions = z.strictObject({
  cell: repeatable(columnName)
    .optional()
    .describe(
      "The column of ids, or each of its parts in turn. By default, a source's cell fields, or `cell`",
    ),
  lon: columnName.default('lon').describe('The column of longitudes'),
  lat: columnName.default('lat').describe('The column of latitudes'),
  crs: z.enum(CRS_NAMES).default('wgs84').describe('The datum of the positions'),
  ...fileQuery,
});
